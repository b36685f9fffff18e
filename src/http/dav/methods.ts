import { posix } from 'node:path';
import type { Context } from 'hono';
import { MIB, readBody } from '../../events/body.ts';
import type { Caller } from '../../gate/caller.ts';
import type { Services } from '../../instance/services.ts';
import { type FileEntry, MAX_FILE_MIB } from './actions.ts';
import { DavStatus, expiryOf, isBelow } from './locks.ts';
import { DavRequest } from './request.ts';
import { acceptProperties, describe, lockDiscovery, lockRequest, mediaTypeOf, parseXml, xmlResponse } from './xml.ts';

type Method = (request: DavRequest, entry: FileEntry | undefined, body: Buffer) => Promise<Response>;

const MAX_XML_BYTES = MIB / 4;

const bare = (status: number, headers?: Record<string, string>): Response => new Response(null, { status, headers });

function existing(entry: FileEntry | undefined): FileEntry {
  if (!entry) throw new DavStatus(404);
  return entry;
}

const get: Method = async (request, entry) => {
  const { kind, name, etag, modified } = existing(entry);
  if (kind === 'directory') return new Response('This is a directory. Open it with a WebDAV client.\n');
  const bytes = Buffer.from(String(await request.act('download_file', request.path)), 'base64');
  const [, first, last] = /^bytes=(\d+)-(\d*)$/.exec(request.header('range') ?? '') ?? [];
  const ranged = first !== undefined && (request.header('if-range') ?? etag) === etag;
  const part = ranged ? bytes.subarray(Number(first), last ? Number(last) + 1 : undefined) : bytes;
  if (ranged && part.length === 0) return bare(416, { 'content-range': `bytes */${bytes.length}` });
  const headers = {
    'content-type': mediaTypeOf(name),
    'content-length': String(part.length),
    'last-modified': new Date(modified).toUTCString(),
    etag,
    // An ant wrote this, and a browser must not run it with the dashboard's origin.
    'content-security-policy': 'sandbox',
    'content-disposition': 'attachment',
    'x-content-type-options': 'nosniff',
    ...(ranged && { 'content-range': `bytes ${first}-${Number(first) + part.length - 1}/${bytes.length}` }),
  };
  return new Response(part, { status: ranged ? 206 : 200, headers });
};

const put: Method = async (request, entry, body) => {
  if (entry?.kind === 'directory') return bare(405);
  if (request.header('content-range')) return bare(400);
  if (!entry) await request.requireRoomFor(request.path);
  request.locks.requireHeld(request.path, request.tokens);
  await request.act('upload_file', request.path, { base64: body.toString('base64') });
  return bare(entry ? 204 : 201);
};

const mkcol: Method = async (request, entry, body) => {
  if (body.length > 0) return bare(415);
  if (entry) return bare(405);
  await request.requireRoomFor(request.path);
  await request.act('make_directory', request.path);
  return bare(201);
};

async function removing(request: DavRequest, remove: () => Promise<unknown>): Promise<void> {
  const { locks, path, tokens } = request;
  locks.requireHeld(path, tokens, true);
  locks.requireHeld(posix.dirname(path), tokens);
  await remove();
  locks.release(path, (lock) => lock.path === path || isBelow(lock.path, path));
}

const remove: Method = async (request, entry) => {
  existing(entry);
  await removing(request, () => request.act('delete_file', request.path));
  return bare(204);
};

const copying =
  (move: boolean): Method =>
  async (request, entry) => {
    existing(entry);
    const target = request.pathOf(request.header('destination') ?? '');
    const replaced = await request.stat(target);
    if (replaced && request.header('overwrite')?.toUpperCase() === 'F') return bare(412);
    if (!replaced) await request.requireRoomFor(target);
    request.locks.requireHeld(target, request.tokens, true);
    const { folder, path } = request.placeOf(target);
    const copy = (): Promise<unknown> =>
      request.act('copy_file', request.path, {
        to_folder: folder,
        to: path,
        move,
        contents: request.header('depth') !== '0',
      });
    await (move ? removing(request, copy) : copy());
    return bare(replaced ? 204 : 201);
  };

const propfind: Method = async (request, entry, body) => {
  const asked = parseXml(body);
  const self = existing(entry);
  const depth = request.header('depth')?.toLowerCase();
  if (depth === 'infinity' && self.kind === 'directory') return xmlResponse(403, 'error', '<D:propfind-finite-depth/>');
  const inside = depth === '0' || self.kind === 'file' ? [] : (await request.list(request.path, true)).slice(1);
  const responses = [self, ...inside].map((item) => {
    const path = item === self ? request.path : `${request.path}/${item.name}`;
    const locks = lockDiscovery(request.locks.on(path), (root) => request.hrefOf(root));
    return describe(`${request.hrefOf(path)}${item.kind === 'directory' ? '/' : ''}`, item, locks, asked);
  });
  return xmlResponse(207, 'multistatus', responses.join(''));
};

const proppatch: Method = async (request, entry, body) => {
  existing(entry);
  request.locks.requireHeld(request.path, request.tokens);
  return xmlResponse(207, 'multistatus', acceptProperties(request.hrefOf(request.path), parseXml(body)));
};

const lock: Method = async (request, entry, body) => {
  const { locks, path } = request;
  const wanted = parseXml(body);
  const expiresAt = expiryOf(request.header('timeout'));
  if (wanted && !entry) await put(request, entry, Buffer.alloc(0));
  const held = wanted
    ? locks.take({ ...lockRequest(wanted), path, deep: request.header('depth') !== '0', expiresAt })
    : locks.on(path).find(({ token }) => request.tokens.includes(token));
  if (!held) return bare(412);
  held.expiresAt = expiresAt;
  const discovery = `<D:lockdiscovery>${lockDiscovery([held], (root) => request.hrefOf(root))}</D:lockdiscovery>`;
  return xmlResponse(entry ? 200 : 201, 'prop', discovery, wanted && { 'lock-token': `<${held.token}>` });
};

const unlock: Method = async (request) => {
  const held = request.locks.on(request.path).find(({ token }) => request.header('lock-token') === `<${token}>`);
  request.locks.release(request.path, (other) => other === held);
  return bare(held ? 204 : 409);
};

const METHODS = new Map<string, Method>(
  Object.entries({
    GET: get,
    HEAD: get,
    PUT: put,
    MKCOL: mkcol,
    DELETE: remove,
    COPY: copying(false),
    MOVE: copying(true),
    PROPFIND: propfind,
    PROPPATCH: proppatch,
    LOCK: lock,
    UNLOCK: unlock,
  }),
);
const ABILITIES = { allow: ['OPTIONS', ...METHODS.keys()].join(', '), dav: '1, 2', 'ms-author-via': 'DAV' };

export async function serveDav(services: Services, caller: Caller, context: Context): Promise<Response> {
  const name = context.req.method;
  const method = METHODS.get(name);
  if (!method) return bare(name === 'OPTIONS' ? 200 : 405, ABILITIES);
  try {
    const request = new DavRequest(services, caller, context);
    const body = await readBody(context, name === 'PUT' ? MAX_FILE_MIB * MIB : MAX_XML_BYTES, caller.folder);
    // After the body, so that conditions are judged on the file as it is now. The gate sees every request here.
    const entry = await request.stat(request.path);
    await request.checkConditions(entry);
    return await method(request, entry, body);
  } catch (error) {
    if (error instanceof DavStatus) return bare(error.status);
    throw error;
  }
}
