/** The commands in the manual's shell blocks that commands.full.test.ts leaves out. It runs every other one. */
export const NOT_RUN: { command: RegExp; why: string; coveredBy?: string }[] = [
  { command: /^npm (start|ci)\b/, why: 'installs from the registry', coveredBy: 'test/install/fresh.full.test.ts' },
  { command: /^npm test$/, why: 'is this suite', coveredBy: 'scripts/test.js' },
  {
    command: /^FORMICARY_FULL_TESTS=1 npx vitest run test\/limits$/,
    why: 'is a part of this suite',
    coveredBy: 'test/limits/turns.full.test.ts',
  },
  { command: /^npm run faults\b/, why: 'takes many minutes', coveredBy: 'test/faults/faults.test.ts' },
  {
    command: /^npm run fuzz\b/,
    why: 'takes minutes; its properties are tested',
    coveredBy: 'test/parsers/parsers.test.ts',
  },
  { command: /^formicary model demo connect$/, why: 'needs a terminal', coveredBy: 'test/broker/wizard.test.ts' },
  {
    command: /^formicary engine install claude-code$/,
    why: 'downloads from the registry',
    coveredBy: 'test/engine/claude-code.full.test.ts',
  },
  {
    command: /^formicary expose demo ants\.example\.com$/,
    why: 'needs a public domain; --internal is tested',
    coveredBy: 'test/dashboard/caddy.full.test.ts',
  },
  { command: /^docker (build|export) /, why: 'needs Docker', coveredBy: 'test/sandbox/dockerfile.full.test.ts' },
  { command: /^guest\/build\.sh /, why: 'needs an exported image', coveredBy: 'test/sandbox/vm.full.test.ts' },
  { command: /^tailscale /, why: 'needs an account; its page says that it was not tried' },
];
