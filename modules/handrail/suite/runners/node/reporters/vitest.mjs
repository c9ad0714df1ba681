// The reporter for vitest.
import { createRequire } from 'node:module';

const rows = createRequire(import.meta.url)('./rows.cjs');

const explain = (errors = []) => errors.map(rows.explain).join('\n');

function noteTask(task, file, titles, failure) {
  const { state, errors, hooks = {} } = task.result || {};
  const message = explain(errors);
  if (task.tasks) {
    if (message) rows.note(task.id, file, titles, 'broken', message);
    for (const inner of task.tasks) noteTask(inner, file, [...titles, inner.name], failure || message);
  } else if (state === 'pass') {
    rows.note(task.id, file, titles, 'passed');
  } else if (state === 'fail') {
    const neverRan = hooks.beforeEach === 'run' || message.includes('process.exit unexpectedly called');
    rows.note(task.id, file, titles, neverRan ? 'broken' : 'failed', message);
  } else if (!failure && (state === 'skip' || ['skip', 'todo'].includes(task.mode))) {
    rows.note(task.id, file, titles, 'skipped');
  } else {
    rows.note(task.id, file, titles, 'broken', failure || rows.EXITED);
  }
}

export default class {
  onInit(vitest) {
    this.vitest = vitest;
    vitest.config.snapshotOptions.updateSnapshot = 'none';
    for (const { config } of [vitest, ...(vitest.projects || [])]) config.bail = 0;
  }

  onTestRunEnd(_, errors = []) {
    for (const it of this.vitest.state.getFiles()) noteTask(it, it.filepath, it.projectName ? [it.projectName] : []);
    if (errors.length && !this.vitest.config.dangerouslyIgnoreUnhandledErrors) {
      rows.note('unhandled', errors[0].VITEST_TEST_PATH, ['Unhandled errors'], 'broken', explain(errors));
    }
    rows.finish();
  }

  // Its name before vitest 3.
  onFinished(files, errors) {
    this.onTestRunEnd(files, errors);
  }
}
