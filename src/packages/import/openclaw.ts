import { type Draft, inDiary } from './draft.ts';
import { takeSkills } from './skills.ts';

const MAX_PROMPT = 32_000;
const MOVED = `These notes were written for OpenClaw. Here SOUL.md and IDENTITY.md are PERSONA.md, USER.md is facts/user.md, MEMORY.md is facts/memory.md, and memory/ is diary/. Use remember and recall for memory.`;

async function takeHeartbeat(draft: Draft): Promise<void> {
  const path = draft.find('HEARTBEAT.md');
  const text = path && (await draft.text(path));
  if (!path || text === undefined) return;
  if (!text.replace(/<!--[\s\S]*?-->|^\s*(#|```).*$/gm, '').trim()) return draft.leave(path, 'it lists nothing to do');
  if (text.length > MAX_PROMPT) return draft.leave(path, `a task's prompt has at most ${MAX_PROMPT} characters`);
  draft.tasks.heartbeat = { prompt: text.trim(), every: '30m', paused: true };
  draft.carry(path, 'the task heartbeat, every 30m');
  draft.report.notes.push(
    `The heartbeat is paused. Start it with: formicary task ${draft.instance} resume ${draft.folder} heartbeat`,
  );
}

export async function readOpenClaw(draft: Draft): Promise<void> {
  for (const name of ['IDENTITY.md', 'SOUL.md']) await draft.append('persona', name);
  for (const name of ['AGENTS.md', 'TOOLS.md']) await draft.append('runbook', name);
  if (draft.runbook.length > 0) draft.runbook.unshift(MOVED);
  draft.explain({ 'memory/.dreams': "it is OpenClaw's working state for sorting memories" });
  const remembered = [
    draft.copyFile('USER.md', 'facts/user.md'),
    draft.copyFile('MEMORY.md', 'facts/memory.md'),
    draft.copyTree('memory', (path) => inDiary(path, 'facts/notes')),
  ];
  if (remembered.includes(true))
    draft.report.notes.push('Members of the ant can see facts/ and diary/, not only you. Guests cannot.');
  for (const top of ['skills', '.agents/skills']) await takeSkills(draft, top);
  await takeHeartbeat(draft);
  draft.explain({
    'BOOTSTRAP.md': "it is OpenClaw's first-run ritual",
    'DREAMS.md': "it is OpenClaw's log of sorting memories; what it kept is in MEMORY.md",
    'BOOT.md': 'no turn runs at start; make it a task',
    hooks: 'hooks run on the host, which no ant may',
  });
  draft.leaveTheRest('it is no persona, runbook, memory or skill');
  draft.report.notes.push(
    "Channels, models, keys, cron jobs, sessions and a newer release's heartbeat are in OpenClaw's state directory, and were not read.",
  );
}
