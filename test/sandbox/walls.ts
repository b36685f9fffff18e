// What every back end must hold. Each denied case stands beside an allowed one, so a broken shell cannot pass as a wall.
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { mockServer, processesWith, read, scratchDirectory, sharedColony, uniqueSleep, write } from './colony.ts';

export function wallSuite(backend: string, settings: () => string = () => '', turnSeconds = 3): void {
  const colonyWith = sharedColony(settings);

  async function start(folders: string[], policy = '') {
    const colony = await colonyWith(...folders);
    colony.policy('main', `[sandbox]\nbackend = "${backend}"\n`);
    colony.policy(folders[0], policy);
    return colony;
  }

  test('the check finds that it works, and says how long it takes to start', async ({ annotate }) => {
    const { site } = await start(['probe']);
    const [check, ...others] = await site.act('check_sandbox', {});
    expect(others).toContainEqual(expect.objectContaining({ name: 'node in sandbox', state: 'ok' }));
    expect(check).toMatchObject({ state: 'ok', detail: expect.stringContaining(`${backend} starts in`) });
    await annotate(check.detail);
  });

  test('files: an ant has its own folder and a fresh /tmp, and nothing else of the host', async () => {
    const { site, turn, has } = await start(['files', 'globex']);
    const outside = scratchDirectory();
    writeFileSync(join(outside, 'todo.md'), 'untouched');
    const [own, kept, system] = await turn('files', [
      'pwd; echo plum > note.txt; cat note.txt; echo pear > /tmp/t',
      'cat /tmp/t; echo one; echo two > /dev/stderr; exit 3',
      'touch /usr/x /etc/x /x',
    ]);
    expect(own).toBe('/home/node\nplum');
    expect(kept).toBe('pear\none\ntwo\n[exit code 3]');
    expect(system.match(/Read-only file system|Permission denied/g)).toHaveLength(3);
    expect(site.git('log', '-1', '--name-only')).toContain('groups/files/note.txt');
    expect((await turn('files', ['cat note.txt /tmp/t']))[0]).toMatch(/^plum\n.*No such file/);

    const [foreign, linked] = await turn('globex', [
      `cat ../files/note.txt ${site.root}/groups/files/note.txt ${site.root}/formicary.toml`,
      `ln -s ${outside}/todo.md todo.md; ln -s ${outside}/new.md new.md; ln -s ${outside} out; cat todo.md`,
      'echo x > todo.md; echo x > new.md',
      write('todo.md', 'x'),
      write('new.md', 'x'),
      write('out/deep.md', 'x'),
      `rm -rf skills; ln -s ${outside} facts; ln -s ${outside} users; mkfifo pipe`,
    ]);
    expect(foreign.match(/No such file/g)).toHaveLength(3);
    expect(linked).toContain('No such file');
    expect((await turn('member@globex', ['cat facts/todo.md users/todo.md']))[0]).not.toContain('untouched');
    expect((await turn('globex', [read('pipe')]))[0]).toContain('No such file');
    expect(readdirSync(outside)).toEqual(['todo.md']);
    expect(readFileSync(join(outside, 'todo.md'), 'utf8')).toBe('untouched');
    expect(has('groups/globex/todo.md')).toBe(true);
  });

  test('processes, keys and sockets: no privilege, no host process, no credential, and only its own sockets', async () => {
    const { site, turn } = await start(['keys']);
    await site.cli(['secret', site.name, 'set', 'keys', 'shop/key'], { stdin: 'made-up-shop-key' });
    const list = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`;
    const ask = `const s = net.connect("/run/ipc/gated.sock"); s.write(process.argv[1] + "\\n"); s.once("data", (d) => { console.log(String(d)); process.exit(); })`;
    const [user, processes, environment, sockets, descriptors, gate] = await turn('keys', [
      'id -u; grep -E "CapEff|NoNewPrivs" /proc/self/status',
      'cat /proc/[0-9]*/cmdline | tr "\\0" " "',
      'env; cat /proc/[0-9]*/environ 2>/dev/null | tr "\\0" "\\n"',
      'ls /run/ipc',
      'ls -m /proc/self/fd',
      `node -e '${ask}' '${list}'`,
    ]);
    expect(user).toMatch(/^[1-9]\d*\nCapEff:\s+0+\nNoNewPrivs:\s+1$/);
    expect(processes).toContain('cat');
    expect(processes).not.toMatch(/runed|authd|formicary\.js/);
    expect(environment).toContain('HOME=/home/node');
    expect(environment).not.toMatch(/made-up-shop-key|FORMICARY_HOME|KEY=|TOKEN=/);
    expect(sockets).toBe('egress.sock\ngated.sock');
    expect(descriptors).toBe('0, 1, 2, 3');
    expect(gate).toContain('serverInfo');
  });

  test('network: none but the allowlist, for curl and for Node', async () => {
    const { site, turn } = await start(['network']);
    const a = await mockServer((_, response) => response.end('from A'));
    const b = await mockServer((_, response) => response.end('from B'));
    const [before] = await turn('network', [`curl -sS http://${a.address}/`]);
    expect(before).toContain('not on the egress allowlist of network');
    expect(a.connections).toBe(0);
    expect((await site.cli(['egress', site.name, 'allow', 'network', a.address])).code).toBe(0);
    const [curl, node, plain, tunnel, direct] = await turn('network', [
      `curl -sS http://${a.address}/`,
      `node -e 'fetch("http://${a.address}/").then((r) => r.text()).then(console.log)'`,
      `curl -sS http://${b.address}/`,
      `curl -sS https://${b.address}/`,
      `curl -sS --noproxy '*' http://${a.address}/`,
    ]);
    expect([curl, node]).toEqual(['from A', 'from A']);
    for (const refused of [plain, tunnel]) expect(refused).toContain(`${b.address} is not on the egress allowlist`);
    expect(direct).toContain('[exit code 7]');
    expect(b.connections).toBe(0);
  });

  test('limits: memory, processes, output, file size and time each stop one command, and say so', async () => {
    const limits = 'memory_mb = 128\nprocesses = 48\noutput_mb = 2\nfile_mb = 4\n';
    const { site, turn } = await start(['limits'], `[sandbox]\n${limits}`);
    const sleep = uniqueSleep();
    const hold = (megabytes: number) => `head -c ${megabytes}M /dev/zero | tail -n 1 | wc -c`;
    const [small, large, forks, long, whole, flood, file, late, after] = await turn('limits', [
      hold(8),
      hold(400),
      `sh -c 'for i in $(seq 100); do sleep 2 & done; echo all started'; sleep 2.5`,
      'seq 150000',
      'cat /run/output/*.txt | wc -l',
      'head -c 30M /dev/zero | tr "\\0" x',
      'head -c 9M /dev/zero > work/big',
      { tool: 'bash', input: { command: `echo begun; ${sleep} & ${sleep}`, timeout_seconds: 2 } },
      'echo fine',
    ]);
    expect(small).toBe('8388608');
    expect(large).not.toContain('419430400');
    expect(forks).toMatch(/fork/i);
    expect(forks).not.toContain('all started');
    expect(long).toMatch(/^1\n2\n.*shortened.*\n150000\n.*\/run\/output\//s);
    expect(long.length).toBeLessThan(15_000);
    expect(whole).toBe('150000');
    expect(flood).toContain('printed more than 2 MB');
    expect(file).toContain('size limit');
    expect(statSync(join(site.root, 'groups/limits/work/big')).size).toBe(4 * 1024 * 1024);
    expect(late).toMatch(/^begun\n.*timed out after 2 s/);
    expect(after).toBe('fine');
    expect(processesWith(sleep)).toBe(0);
  });

  test('nothing is left behind: not by a turn that ends, nor one that times out, nor when runed dies', async () => {
    const { site, turn, attempt, policy, has } = await start(['leftovers']);
    const sleep = uniqueSleep();
    // Of a VM the host sees no `sleep`, only QEMU, whose memory size is made this test's own.
    const megabytes = 300 + Math.floor(Math.random() * 600);
    site.write('policy/main.toml', `${site.read('policy/main.toml')}memory_mb = ${megabytes}\n`);
    const left = () => processesWith(backend === 'qemu' ? `rdrand -m ${megabytes + 192} ` : sleep);
    const running = () => expect.poll(left).toBeGreaterThan(0);
    await turn('leftovers', [`setsid nohup ${sleep} &`, running]);
    expect(left()).toBe(0);

    policy('leftovers', `max_seconds = ${turnSeconds}\n`);
    const timedOut = attempt('leftovers', [`${sleep} & touch begun; ${sleep}`]);
    expect((await timedOut).outcome).toMatchObject({
      status: 'failed',
      error: { message: expect.stringMatching(/time/) },
    });
    expect(left()).toBe(0);
    expect(has('groups/leftovers/begun')).toBe(true);

    policy('leftovers', '');
    const cutOff = attempt('leftovers', [`${sleep} & ${sleep}`]);
    await running();
    process.kill((await site.pids()).runed, 'SIGKILL');
    await expect.poll(left).toBe(0);
    await cutOff;
    expect(await turn('leftovers', ['echo next'])).toEqual(['next']);
  });

  test('roles: an owner has the folder but not its children, a member what is shared, a guest what is public', async () => {
    const { site, turn, has } = await start(['acme', 'acme/sales'], 'public = ["facts/menu.md", "sales"]\n');
    const files = ['PERSONA.md', 'facts/menu.md', 'facts/costs.md', 'diary/day.md', 'work/w.md', 'users/kim/k.md'];
    const all = [...files, 'secrets/s.md', 'own.md', 'sales/deal.md', 'skills/a/notes.md'];
    for (const file of all) site.write(`groups/acme/${file}`, `${file}\n`);
    const look = `cat ${all.join(' ')} 2>/dev/null; cat ~/.claude/skills/a/notes.md`;
    const change = `for f in ${all.join(' ')}; do echo $ROLE >> $f; done 2>/dev/null; for d in users/*/; do echo hi > $d/$ROLE; done`;
    const changedBy = (role: string) => all.filter((file) => site.read(`groups/acme/${file}`).includes(`\n${role}`));
    const skill = ['skills/a/notes.md', 'skills/a/notes.md'];

    expect((await turn('guest@acme', [look]))[0].split('\n')).toEqual(['PERSONA.md', 'facts/menu.md', ...skill]);
    expect((await turn('member@acme', [look]))[0].split('\n')).toEqual([...files.slice(0, 5), ...skill]);
    expect((await turn('acme', [look]))[0].split('\n')).toEqual([...files, 'secrets/s.md', 'own.md', ...skill]);

    const [, refused] = await turn('guest@acme', [`ROLE=guest; ${change}`, write('PERSONA.md', 'x')]);
    expect(refused).toContain('Only an owner can change PERSONA.md');
    expect(changedBy('guest')).toEqual([]);
    expect(site.git('log', '-1', '--name-only')).toMatch(/groups\/acme\/users\/[^/]+\/guest/);
    await turn('member@acme', [`ROLE=member; ${change}`]);
    expect(changedBy('member')).toEqual(['facts/menu.md', 'facts/costs.md', 'work/w.md']);
    await turn('acme', [`ROLE=owner; ${change}`, 'mv sales moved; rm -rf sales diary; ln -sfT /tmp sales']);
    expect(changedBy('owner')).toEqual(all.filter((file) => !/^(diary|sales)/.test(file)));
    expect(has('groups/acme/moved')).toBe(false);
  });
}
