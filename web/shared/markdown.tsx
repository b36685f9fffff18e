// Draws untrusted Markdown. Its HTML stays text, its images become links, and DOMPurify checks what is left.
// Loading an image could carry the conversation to another server.
import DOMPurify from 'dompurify';
import { Marked, type Token } from 'marked';
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { CopyButton } from './copy-button.tsx';
import './markdown.css';

/** Longer text is shown as it is, because parsing it would freeze the page. */
const MAX_PARSED_LENGTH = 100_000;

const marked = new Marked({
  breaks: true,
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: {
    // A browser fetches an image unasked, so its address could carry the conversation away.
    image({ href, text, raw }) {
      const label = `Image: ${text || href}`;
      return this.link({ type: 'link', raw, href, text: label, tokens: [{ type: 'text', raw, text: label }] });
    },
    checkbox: ({ checked }) => (checked ? '☑ ' : '☐ '),
  },
});

const purifier = DOMPurify(window);
purifier.setConfig({
  ALLOWED_TAGS:
    'a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul'.split(' '),
  ALLOWED_ATTR: ['href', 'align', 'start'],
  ADD_URI_SAFE_ATTR: ['align', 'start'],
  ALLOWED_URI_REGEXP: /^(?:https?:\/\/|mailto:|tel:)/i,
  ALLOW_DATA_ATTR: false,
  ALLOW_ARIA_ATTR: false,
});
purifier.addHook('afterSanitizeAttributes', (element) => {
  const href = element.getAttribute('href');
  if (!href) return;
  element.setAttribute('target', '_blank');
  element.setAttribute('rel', 'noopener noreferrer');
  element.setAttribute('title', href);
});

/** Undefined where the parser gives up, as it does on thousands of nested quotes. */
function attempt<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch {
    return undefined;
  }
}

function CodeBlock({ code, language }: { code: string; language?: string }): VNode {
  return (
    <figure class="code-block">
      {language && <figcaption class="truncated">{language}</figcaption>}
      <pre>{code}</pre>
      <CopyButton text={code} label="Copy code" />
    </figure>
  );
}

/** Only the block that grew is drawn again, so a selection survives while the answer streams. */
function Block({ token, definitions }: { token: Token; definitions: number }): VNode {
  const html = useMemo(() => attempt(() => purifier.sanitize(marked.parser([token]))), [token.raw, definitions]);
  if (html === undefined) return <p class="verbatim">{token.raw}</p>;
  return <div class="markdown-block" dangerouslySetInnerHTML={{ __html: html }} />;
}

export function Markdown({ text }: { text: string }): VNode {
  const tokens = useMemo(
    () => (text.length > MAX_PARSED_LENGTH ? undefined : attempt(() => marked.lexer(text))),
    [text],
  );
  if (!tokens) return <div class="verbatim">{text}</div>;
  const definitions = Object.keys(tokens.links).length;
  return (
    <div class="markdown" dir="auto">
      {tokens
        .filter((token) => token.type !== 'space' && token.type !== 'def')
        .map((token, index) =>
          token.type === 'code' ? (
            <CodeBlock key={index} code={token.text} language={token.lang} />
          ) : (
            <Block key={index} token={token} definitions={definitions} />
          ),
        )}
    </div>
  );
}
