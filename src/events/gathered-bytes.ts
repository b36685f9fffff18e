const PIECES_IN_A_BLOCK = 256;

/** A piece costs some hundred bytes however short it is, and the sender chooses its length. So pieces are joined as they come. */
export class GatheredBytes {
  readonly #blocks: Uint8Array[] = [];
  readonly #pieces: Uint8Array[] = [];

  add(piece: Uint8Array): void {
    if (this.#pieces.push(piece) === PIECES_IN_A_BLOCK) this.#blocks.push(Buffer.concat(this.#pieces.splice(0)));
  }

  whole(): Buffer {
    return Buffer.concat([...this.#blocks, ...this.#pieces]);
  }
}
