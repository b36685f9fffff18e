import { defineCall } from '../../core/rpc.ts';

export const pruneTranscriptsOf = defineCall<{ folder: string; cutoff: number }>('operations.pruneTranscriptsOf');
