// The reporter for jest.
'use strict';
const rows = require('./rows.cjs');

const OUTCOMES = { passed: 'passed', failed: 'failed' };
const NEVER_RAN = /\b_callCircusHook\b|process\.exit\(.*\) was called before/;

module.exports = class {
  onRunStart() {
    // This matters only when jest runs the files in its own process, one at a time.
    rows.trapExit(() => this.running);
  }

  onTestStart(test) {
    this.running = test.path;
  }

  onTestResult({ path, context }, { testResults, testExecError, failureMessage }) {
    this.running = null;
    const project = context.config.displayName;
    const above = project ? [project.name || project] : [];
    if (testExecError) rows.noteFile(path, 'broken', failureMessage || rows.explain(testExecError));
    testResults.forEach(({ ancestorTitles, title, status, failureMessages }, index) => {
      const message = failureMessages.join('\n');
      const outcome = status === 'failed' && NEVER_RAN.test(message) ? 'broken' : OUTCOMES[status] || 'skipped';
      const key = `${context.config.id || context.config.name} ${path} ${index}`;
      rows.note(key, path, [...above, ...ancestorTitles, title], outcome, message);
    });
    rows.flush();
  }

  onRunComplete(_, { runExecError, wasInterrupted }) {
    this.running = null;
    if (!runExecError && !wasInterrupted) rows.finish();
  }
};
