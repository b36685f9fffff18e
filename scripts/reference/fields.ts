// Turns a schema into the rows of a Markdown table.
import * as z from 'zod';

type Schema = z.core.JSONSchema.JSONSchema;

export interface Field {
  path: string;
  type: string;
  usual: string;
  description: string;
}

const cell = (text: string): string => text.replaceAll('|', '\\|').replace(/\s+/g, ' ');
export const code = (text: string): string => `\`${text}\``;
/** Descriptions are plain text, in which * and < are not markup. */
export const plain = (text = ''): string => text.replace(/[*<[\]]/g, '\\$&');

export function table(head: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map(cell).join(' | ')} |`;
  return [line(head), `|${'---|'.repeat(head.length)}`, ...rows.map(line)].join('\n');
}

const part = (schema: unknown): Schema | undefined => (typeof schema === 'object' ? (schema as Schema) : undefined);

function typeOf(schema: Schema): string {
  const choices = schema.enum ?? (schema.const === undefined ? undefined : [schema.const]);
  if (choices) return choices.map((choice) => code(String(choice) || '""')).join(', ');
  const either = schema.anyOf ?? schema.oneOf;
  if (either) return [...new Set(either.map(typeOf))].join(' or ');
  if (schema.type === 'array') return `list of ${typeOf(part(schema.items) ?? {})}`;
  const names: Record<string, string> = { string: 'text', boolean: 'true or false', object: 'table' };
  return names[String(schema.type)] ?? String(schema.type ?? 'any');
}

function fieldsIn(schema: Schema, path: string, isRequired: boolean): Field[] {
  const below = (name: string): string => [path, name].filter(Boolean).join('.');
  const [item, entry] = [part(schema.items), part(schema.additionalProperties)];
  const own = { path, type: typeOf(schema), description: plain(schema.description) };
  const heading = schema.description ? [{ ...own, usual: '' }] : [];
  const either = (schema.anyOf ?? schema.oneOf ?? []).filter((one) => one.properties);
  if (schema.properties) {
    const fields = Object.entries(schema.properties).flatMap(([name, field]) =>
      fieldsIn(part(field) ?? {}, below(name), schema.required?.includes(name) ?? false),
    );
    return [...heading, ...fields];
  }
  if (item?.properties) return [...heading, ...fieldsIn(item, `${path}[]`, false)];
  if (entry && !schema.anyOf) return fieldsIn({ description: schema.description, ...entry }, below('NAME'), false);
  if (either.length > 0) {
    const fields = either.flatMap((one) => fieldsIn(one, path, false));
    const twinsOf = (field: Field): Field[] => fields.filter((other) => other.path === field.path);
    const all = (field: Field, what: 'type' | 'usual'): string =>
      [...new Set(twinsOf(field).map((twin) => twin[what]))].join(' or ');
    return fields
      .filter((field) => twinsOf(field)[0] === field)
      .map((field) => ({ ...field, type: all(field, 'type'), usual: all(field, 'usual') }));
  }
  const usual = schema.default === undefined ? '' : code(JSON.stringify(schema.default));
  return [{ ...own, usual: isRequired ? 'required' : usual }];
}

export function fieldsOf(schema: z.ZodType, path = ''): Field[] {
  return fieldsIn(z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }), path, false);
}

export function fieldTable(fields: Field[]): string {
  const rows = fields.map(({ path, type, usual, description }) => [code(path), type, usual, description]);
  return table(['Key', 'Value', 'Default', 'Notes'], rows);
}
