import { LoaderCircle, type LucideIcon } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { notice } from '../api.ts';
import { useColony } from '../colony.ts';
import { Problem } from './layout.tsx';

export function Dialog({
  title,
  close,
  children,
}: {
  title: string;
  close(): void;
  children: ComponentChildren;
}): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  // Not after the next paint: a key that is pressed before then would be lost.
  useLayoutEffect(() => {
    const opener = document.activeElement;
    dialog.current?.showModal();
    return () => void setTimeout(() => opener instanceof HTMLElement && opener.focus());
  }, []);
  return (
    <dialog ref={dialog} onClose={close} aria-labelledby={id}>
      <h2 id={id}>{title}</h2>
      {children}
    </dialog>
  );
}

export type Values = Record<string, string | undefined>;

interface FormProps {
  submit: string;
  /** Gets the fields that are filled in. A string that it gives is announced. */
  run(values: Values): Promise<unknown>;
  close?(): void;
  inline?: boolean;
  children?: ComponentChildren;
}

/** A refusal of "ACTION: FIELD: why" is put in the form's own words, and its field takes the focus. */
function pointOut(form: HTMLFormElement, message: string): string {
  const [, name = '', why] = /^\w+: (\w+)\S*: (.*)/s.exec(message) ?? [];
  const field = form.elements.namedItem(name) as HTMLInputElement | null;
  const label = field?.labels?.[0]?.firstChild?.textContent;
  if (!label) return message;
  field.focus();
  return `${label}: ${why}`;
}

/** A refusal is shown under the fields, which keep what was typed. */
export function Form({ submit, run, close, inline, children }: FormProps): VNode {
  const [state, setState] = useState<{ busy?: boolean; problem?: string }>({});
  async function send(form: HTMLFormElement): Promise<void> {
    setState({ busy: true });
    try {
      const said = await run(Object.fromEntries([...new FormData(form)].filter(([, value]) => value)) as Values);
      if (typeof said === 'string') notice.set({ text: said });
      setState({});
      close?.();
    } catch (error) {
      setState({ problem: pointOut(form, (error as Error).message) });
    }
  }
  return (
    <form
      class={inline ? 'form inline' : 'form'}
      onSubmit={(event) => {
        event.preventDefault();
        if (!state.busy) void send(event.currentTarget);
      }}
    >
      {children}
      <div class="tools">
        {close && (
          <button type="button" class="button" onClick={close}>
            Cancel
          </button>
        )}
        <button type="submit" class="button primary" aria-disabled={state.busy}>
          {state.busy && <LoaderCircle size={15} class="spinning" />}
          {submit}
        </button>
      </div>
      {state.problem && <Problem text={state.problem} />}
    </form>
  );
}

interface FieldProps {
  label: string;
  name: string;
  hint?: string;
  initial?: string;
  placeholder?: string;
  optional?: boolean;
  type?: 'text' | 'password' | 'number';
  rows?: number;
  choices?: Record<string, string>;
  list?: string;
  onInput?(event: Event): void;
}

export function Field({ label, hint, initial, optional, type, rows, choices, ...rest }: FieldProps): VNode {
  const id = useId();
  const shared = { ...rest, id, required: !optional && !choices, 'aria-describedby': hint && `${id}-hint` };
  const typed = type === 'number' ? { type, step: 'any' } : { type: type as 'text' };
  return (
    <div class="field">
      <label for={id}>
        {label}
        {optional && <span class="soft"> (optional)</span>}
      </label>
      {choices && (
        <select {...shared}>
          {Object.entries(choices).map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      )}
      {rows && <textarea {...shared} rows={rows} defaultValue={initial} />}
      {!choices && !rows && (
        <input
          {...shared}
          {...typed}
          defaultValue={initial}
          autocomplete="off"
          autocapitalize="off"
          spellcheck={false}
        />
      )}
      {hint && (
        <p id={`${id}-hint`} class="soft small">
          {hint}
        </p>
      )}
    </div>
  );
}

const MAX_SUGGESTED = 200;

/** It suggests the ants that there are. */
export function AntField({ initial, hint, placeholder }: Pick<FieldProps, 'initial' | 'hint' | 'placeholder'>): VNode {
  const [typed, setTyped] = useState('');
  const list = useId();
  const matching = useColony().ants.data?.filter(({ folder }) => folder.includes(typed));
  return (
    <>
      <Field
        label="Ant"
        name="folder"
        {...{ initial, hint, placeholder, list }}
        onInput={(event) => setTyped((event.target as HTMLInputElement).value)}
      />
      <datalist id={list}>
        {matching?.slice(0, MAX_SUGGESTED).map(({ folder }) => (
          <option key={folder} value={folder} />
        ))}
      </datalist>
    </>
  );
}

interface ButtonProps {
  label: string;
  icon?: LucideIcon;
  primary?: boolean;
}

/** Acts at once, and announces the outcome. */
export function Button({ label, icon: Icon, primary, run }: ButtonProps & { run(): Promise<unknown> }): VNode {
  const [busy, setBusy] = useState(false);
  async function press(): Promise<void> {
    if (busy) return;
    setBusy(true);
    await run().then(
      (said) => typeof said === 'string' && notice.set({ text: said }),
      (error: Error) => notice.set({ text: error.message, failed: true }),
    );
    setBusy(false);
  }
  return (
    <button type="button" class={primary ? 'button primary' : 'button'} aria-disabled={busy} onClick={press}>
      {Icon && <Icon size={15} />}
      {label}
    </button>
  );
}

/** Opens a form in a dialog: for what needs input, or a second thought. */
export function Ask({
  label,
  icon: Icon,
  primary,
  title,
  submit = label,
  ...form
}: ButtonProps & Omit<FormProps, 'submit'> & { title: string; submit?: string }): VNode {
  const [open, setOpen] = useState(false);
  const close = (): void => setOpen(false);
  return (
    <>
      <button type="button" class={primary ? 'button primary' : 'button'} onClick={() => setOpen(true)}>
        {Icon && <Icon size={15} />}
        {label}
      </button>
      {open && (
        <Dialog title={title} close={close}>
          <Form {...form} submit={submit} close={close} />
        </Dialog>
      )}
    </>
  );
}

export function Choice<T extends string>({
  label,
  value,
  choices,
  choose,
}: {
  label: string;
  value: T;
  choices: Record<T, string>;
  choose(value: T): void;
}): VNode {
  return (
    <fieldset class="choice" aria-label={label}>
      {(Object.keys(choices) as T[]).map((key) => (
        <button key={key} type="button" aria-pressed={key === value} onClick={() => choose(key)}>
          {choices[key]}
        </button>
      ))}
    </fieldset>
  );
}

/** Pages backwards through a list that is newest first. */
export function Pager({
  before,
  next,
  go,
}: {
  before?: string;
  next?: string;
  go(before?: string): void;
}): VNode | null {
  if (!before && !next) return null;
  return (
    <footer class="tools">
      {before && (
        <button type="button" class="button" onClick={() => go(undefined)}>
          Newest
        </button>
      )}
      {next && (
        <button type="button" class="button" onClick={() => go(next)}>
          Earlier
        </button>
      )}
    </footer>
  );
}
