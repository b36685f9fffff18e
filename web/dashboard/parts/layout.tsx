import { CircleAlert, type LucideIcon } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { CopyButton } from '../../shared/copy-button.tsx';
import type { Reading } from '../api.ts';

interface Titled {
  title: string;
  lead?: ComponentChildren;
  tools?: ComponentChildren;
  children?: ComponentChildren;
}

export function Page({ title, lead, tools, children }: Titled): VNode {
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => {
    document.title = `${title} · Formicary`;
    heading.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [title]);
  return (
    <>
      <header class="page-head">
        <div>
          <h1 ref={heading} tabIndex={-1}>
            {title}
          </h1>
          {lead && <p class="soft">{lead}</p>}
        </div>
        {tools && <div class="tools">{tools}</div>}
      </header>
      {children}
    </>
  );
}

export function Card({ title, lead, tools, children }: Titled): VNode {
  return (
    <section class="card">
      <header>
        <div>
          <h2>{title}</h2>
          {lead && <p class="soft small">{lead}</p>}
        </div>
        {tools && <div class="tools">{tools}</div>}
      </header>
      {children}
    </section>
  );
}

export type Tone = 'good' | 'bad' | 'warn' | 'plain';

export function Pill({ tone = 'plain', children }: { tone?: Tone; children: ComponentChildren }): VNode {
  return <span class={`pill ${tone}`}>{children}</span>;
}

export function Badge({ icon: Icon, tone = 'plain' }: { icon: LucideIcon; tone?: Tone }): VNode {
  return (
    <span class={`badge ${tone}`}>
      <Icon size={16} />
    </span>
  );
}

interface RowProps extends Omit<Titled, 'title'> {
  title: ComponentChildren;
  icon?: LucideIcon;
  tone?: Tone;
}

export function Row({ icon, tone, title, lead, tools, children }: RowProps): VNode {
  return (
    <li class="row">
      {icon && <Badge icon={icon} tone={tone} />}
      <div class="row-main">
        <div class="row-line">
          <div class="row-text">
            <div>{title}</div>
            {lead && <div class="soft small">{lead}</div>}
          </div>
          {tools && <div class="tools">{tools}</div>}
        </div>
        {children}
      </div>
    </li>
  );
}

export function Problem({ text }: { text: string }): VNode {
  return (
    <p class="problem" role="alert">
      <CircleAlert size={16} />
      <span>{text}</span>
    </p>
  );
}

export function Loaded<T>({ from, children }: { from: Reading<T>; children: (data: T) => ComponentChildren }): VNode {
  return (
    <>
      {from.error && <Problem text={from.error} />}
      {from.data === undefined
        ? !from.error && (
            <p class="empty loading" aria-busy="true">
              Loading…
            </p>
          )
        : children(from.data)}
    </>
  );
}

interface ListProps<T> {
  from: Reading<T[]>;
  empty: ComponentChildren;
  children: (item: T) => VNode;
}

const PAGE_LENGTH = 100;

/** A long list is drawn a part at a time. */
export function List<T>({ from, empty, children }: ListProps<T>): VNode {
  const [limit, setLimit] = useState(PAGE_LENGTH);
  return (
    <>
      <Loaded from={from}>
        {(items) =>
          items.length > 0 ? <ul class="rows">{items.slice(0, limit).map(children)}</ul> : <p class="empty">{empty}</p>
        }
      </Loaded>
      {(from.data?.length ?? 0) > limit && (
        <footer>
          <button type="button" class="button" onClick={() => setLimit(limit + PAGE_LENGTH)}>
            Show more
          </button>
        </footer>
      )}
    </>
  );
}

export function part<T, U>({ data, error }: Reading<T>, pick: (data: T) => U): Reading<U> {
  return { error, data: data === undefined ? undefined : pick(data) };
}

export function Copyable({ text }: { text: string }): VNode {
  return (
    <div class="copyable">
      <code>{text}</code>
      <CopyButton text={text} label="Copy" />
    </div>
  );
}

export function Stat({
  label,
  value,
  note,
  href,
}: {
  label: string;
  value?: string | number;
  note?: string;
  href?: string;
}): VNode {
  const Tag = href ? 'a' : 'div';
  return (
    <Tag class="stat" href={href}>
      <span class="soft small">{label}</span>
      <strong>{value ?? '–'}</strong>
      {note && <span class="soft small truncated">{note}</span>}
    </Tag>
  );
}
