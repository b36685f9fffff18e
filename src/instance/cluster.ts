import type { Call } from '../core/rpc.ts';

/** What the rest of the product needs to know when it runs as one of several nodes. */
export interface Cluster {
  /** This run of this node. */
  readonly id: string;
  /** Whether this node runs the world's turns and calls just now. */
  holds(world: string): boolean;
  /** The worlds that other nodes hold. */
  heldElsewhere(): Promise<Set<string>>;
  /** No two nodes work under one name at once. First come, first served. Never call it inside a transaction. */
  exclusively<T>(name: string, work: () => Promise<T>): Promise<T>;
  /** Has every other node that is in touch run its handler, and waits for those that answer. */
  tellOthers<P>(call: Call<P, void>, params: P): Promise<void>;
  /** Has the lead run its handler, if it is in touch. On the lead itself it does nothing. */
  tellLead<P>(call: Call<P, void>, params: P): void;
  handle<P>(call: Call<P, void>, handler: (params: P) => unknown): void;
  /** Has the world's holder run its handler, and finds the world a holder first if it has none. */
  atHolder<P>(world: string, call: Call<P, void>, params: P): Promise<void>;
  handleAsHolder<P>(call: Call<P, void>, handler: (params: P) => Promise<void>): void;
  /** Only the lead delivers messages. */
  wakeOutbox(): void;
}

export function onOneNode<T>({ cluster }: { cluster?: Cluster }, name: string, work: () => Promise<T>): Promise<T> {
  return cluster ? cluster.exclusively(name, work) : work();
}
