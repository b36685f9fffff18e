// On a node, Node.js loads this ahead of an adapter that the operator wrote.
import { obeyLease } from '../../core/lease.ts';

obeyLease();
