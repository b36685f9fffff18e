import { isConfined } from '../core/layout.ts';
import { defineCall } from '../core/rpc.ts';
import { onStep, publishStep, type Step } from '../core/steps.ts';
import { repeat } from '../core/ticker.ts';
import type { Cluster } from '../instance/cluster.ts';
import type { Feature } from '../instance/feature.ts';
import { MODULES } from '../instance/modules.ts';
import type { Services } from '../instance/services.ts';
import { operationsActions } from './actions.ts';
import { addCommands } from './commands.ts';
import { setPreset } from './presets.ts';
import { pruneTranscriptsOf } from './retention/calls.ts';
import { alertsBlock, logsBlock, metricsBlock, retentionBlock, tracesBlock } from './settings.ts';
import { createWakeWatch } from './wake.ts';
import { createAlerts } from './watch/alerts.ts';
import { rotateLog } from './watch/logs.ts';
import { worldActions } from './worlds/actions.ts';

const LOOK_MS = 5000;
const RETENTION_MS = 6 * 3_600_000;

const tracing = (): { flush?(): Promise<void> } => ({});

async function start(services: Services, stop: AbortSignal): Promise<void> {
  const { config, layout, log } = services;
  const rotate = (): Promise<void> => {
    const { max_mb, keep } = config.setting(logsBlock);
    return rotateLog(layout, max_mb * 2 ** 20, keep);
  };
  const prune = async (): Promise<void> => {
    if (Object.values(config.setting(retentionBlock)).some(Boolean))
      await (await import('./retention/prune.ts')).prune(services);
  };
  repeat(LOOK_MS, stop, log, rotate);
  repeat(LOOK_MS, stop, log, createWakeWatch(services));
  repeat(RETENTION_MS, stop, log, prune);
  repeat(config.setting(alertsBlock).every_seconds * 1000, stop, log, createAlerts(services));

  if (config.setting(metricsBlock).enabled) {
    const { serveMetrics } = await import('./watch/metrics.ts');
    await serveMetrics(services, stop).catch((err) =>
      log.error({ err }, 'no metrics: check host and port in [metrics]'),
    );
  }
  const { endpoint } = config.setting(tracesBlock);
  if (endpoint)
    services.use(tracing).flush = (await import('./watch/traces.ts')).exportTraces(services, endpoint, stop);
}

const stepTaken = defineCall<Step>('operations.stepTaken');

/** Only the lead serves metrics and sends traces, so it must hear of the other nodes' steps and model calls. */
function shareSteps(cluster: Cluster, { config }: Services, stop: AbortSignal): void {
  cluster.handle(stepTaken, publishStep);
  if (config.setting(metricsBlock).enabled || config.setting(tracesBlock).endpoint)
    onStep((step) => cluster.tellLead(stepTaken, step), stop);
}

export const operations: Feature = {
  name: 'operations',
  settings: [logsBlock, metricsBlock, tracesBlock, alertsBlock, retentionBlock, ...Object.values(MODULES)],
  actions: [...operationsActions, ...worldActions, setPreset],
  commands: addCommands,
  start,
  joined(cluster, services, stop) {
    shareSteps(cluster, services, stop);
    cluster.handleAsHolder(pruneTranscriptsOf, async ({ folder, cutoff }) =>
      (await import('./retention/transcripts.ts')).pruneFolder(services, folder, cutoff),
    );
  },
  status: async ({ layout, config }) =>
    isConfined() ? (await import('./deploy/host-paths.ts')).lockedPaths(layout, config) : [],
  close: (services) => services.use(tracing).flush?.(),
};
