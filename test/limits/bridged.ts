// A program: the host's bridge, and a guest that opens as many connections as its argument says. Prints how many got through.
import { once } from 'node:events';
import { connect } from 'node:http2';
import { Duplex, PassThrough } from 'node:stream';
import { bridge } from '../../src/turns/sandbox/backends/bridge.ts';

const [up, down] = [new PassThrough(), new PassThrough()];
let opened = 0;
function open(): Duplex {
  opened++;
  return new PassThrough();
}
const stream = Duplex.from({ readable: up, writable: down });
const carrier = { stream, gone: new Promise<string>(() => undefined), graceMs: 0, destroy() {} };
bridge(carrier, { command: ['true'], env: {} }, [{ target: '/run/ipc/egress.sock', open }]);

const guest = connect('http://host', { createConnection: () => Duplex.from({ readable: down, writable: up }) });
await once(guest, 'remoteSettings');
for (let count = Number(process.argv[2]); count > 0; count--)
  guest.request({ ':method': 'POST', ':path': '/socket/0' });
// Nothing here is a real socket, so the event loop empties once both sides have said all that they may.
process.once('beforeExit', () => console.log(opened));
