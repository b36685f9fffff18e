// The memory that unfinished request bodies hold, shared fairly: whoever holds the most is the one to lose some.

const MAX_ARRIVING_BYTES = 256 * 1024 * 1024;

export interface Upload {
  /** Empty while the sender is not known. */
  world: string;
  size: number;
  refuse(): void;
}

export class ArrivingBodies {
  readonly #uploads = new Set<Upload>();
  #total = 0;

  grow(upload: Upload, bytes: number): void {
    this.#uploads.add(upload);
    upload.size += bytes;
    this.#total += bytes;
    while (this.#total > MAX_ARRIVING_BYTES) {
      const largest = this.#largestOfTheGreediest();
      this.release(largest);
      largest.refuse();
    }
  }

  release(upload: Upload): void {
    if (this.#uploads.delete(upload)) this.#total -= upload.size;
  }

  #largestOfTheGreediest(): Upload {
    const held = new Map<string, number>();
    for (const { world, size } of this.#uploads) held.set(world, (held.get(world) ?? 0) + size);
    const lead = (one: Upload, other: Upload): number =>
      (held.get(one.world) ?? 0) - (held.get(other.world) ?? 0) || one.size - other.size;
    return [...this.#uploads].reduce((largest, upload) => (lead(upload, largest) >= 0 ? upload : largest));
  }
}
