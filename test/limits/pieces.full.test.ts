// Input that comes a byte at a time. To keep each piece as it came would take a hundred times the limit.
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect } from 'vitest';
import { MIB, useRig } from './rig.ts';

const { rig, probe } = useRig();
const CAP = { seconds: 60 };
const inPieces = (head: string, spaces: number): string =>
  `${head}\r\nconnection: close\r\ntransfer-encoding: chunked\r\n\r\n1\r\n{\r\n${'1\r\n \r\n'.repeat(spaces)}1\r\n}\r\n0\r\n\r\n`;

probe(
  'A body for an action',
  async () => {
    const [{ host, port }, { authorization }] = [new URL(rig.site.url), await rig.bearer()];
    const socket = connect(Number(port), '127.0.0.1');
    socket.write(
      inPieces(`POST /api/actions/list_routes HTTP/1.1\r\nhost: ${host}\r\nauthorization: ${authorization}`, 2 * MIB),
    );
    expect(await text(socket)).toMatch(/^HTTP\/1.1 200 /);
  },
  CAP,
);
