import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const PROGRAMS = `node bash sh curl base64 cat chmod cut env find grep head id ln ls mkdir mkfifo mv nohup rm seq setpriv
  setsid sleep tail touch tr wc`;

/** A small image of this machine's own programs, so that no test needs an image registry. Gives the tar file. */
export function buildImage(directory: string): string {
  const script = `mkdir -p image/usr/bin image/etc image/tmp image/home/node image/run/ipc; ln -s usr/bin image/bin
    chmod 1777 image/tmp image/home/node image/run/ipc
    for name in ${PROGRAMS.replace(/\s+/g, ' ')}; do cp -L "$(type -P $name)" image/usr/bin/; done
    ldd image/usr/bin/* | grep -o '[[:space:]]/[^ ]*' | sort -u | xargs cp -L --parents -t image
    tar -C image -cf image.tar .`;
  execFileSync('bash', ['-ec', script], { cwd: directory });
  return join(directory, 'image.tar');
}

/** Stands in for the Dockerfile's base image: Debian from this machine's package mirror, with its Node and npm. */
export function buildBase(directory: string): string {
  const script = `mirror=$(apt-get download --print-uris base-files | sed "s/^'//; s#/pool/.*##")
    debootstrap --variant=minbase --include=libatomic1 bookworm base "$mirror"
    cp -L "$(type -P node)" base/usr/local/bin/
    mkdir base/usr/local/lib/node_modules
    cp -r "$(dirname "$(realpath "$(type -P npm)")")/.." base/usr/local/lib/node_modules/npm
    ln -s ../lib/node_modules/npm/bin/npm-cli.js base/usr/local/bin/npm
    rm base/var/cache/apt/archives/*.deb
    tar -C base -cf base.tar .`;
  execFileSync('bash', ['-ec', script], { cwd: directory, stdio: 'pipe' });
  return join(directory, 'base.tar');
}

/** Gives the guest's directory. */
export function buildGuest(directory: string, image: string): string {
  const guest = join(directory, 'guest');
  execFileSync(fileURLToPath(new URL('../../guest/build.sh', import.meta.url)), [image, guest], { stdio: 'pipe' });
  return guest;
}

/** Stands in for the larger base image, in which `npm ci` runs: `base` with a compiler, and this machine's way to npm. */
export function buildBuilder(directory: string, base: string): string {
  const script = `mkdir builder; cd builder
    cp -rL "$(dirname "$(realpath "$(type -P node)")")/../include/node" headers
    cp -L "\${NODE_EXTRA_CA_CERTS:-/etc/ssl/certs/ca-certificates.crt}" authorities.crt
    printf '%s\\n' 'FROM ${base}' \\
      'RUN apt-get update && apt-get install --yes --no-install-recommends g++ make python3' \\
      'COPY headers /usr/local/include/node' 'COPY authorities.crt /' \\
      'ENV NODE_EXTRA_CA_CERTS=/authorities.crt npm_config_nodedir=/usr/local JOBS=max' \\
      "ENV npm_config_registry=$(npm config get registry)" > Dockerfile`;
  execFileSync('bash', ['-ec', script], { cwd: directory, stdio: 'pipe' });
  return join(directory, 'builder');
}
