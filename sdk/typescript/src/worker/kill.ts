import { spawnSync } from 'node:child_process';

/** Also kills what the process has started. Returns whether any of them was still there. */
export function kill(pid: number): boolean {
  if (process.platform === 'win32')
    return spawnSync('taskkill', ['/F', '/T', '/PID', `${pid}`]).status === 0;
  try {
    return process.kill(-pid, 'SIGKILL');
  } catch {
    return false;
  }
}

/** systemd signals every process of a unit, and it is for the supervisor to drain. */
export function outlastSignals() {
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});
}
