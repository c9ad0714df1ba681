// The reporter for `node --test`. It is also preloaded in each test file's process, because Node counts a file that
// exits with 0 as passed, however early.
'use strict';
const { readFileSync } = require('fs');
const { isMainThread } = require('worker_threads');
const rows = require('./rows.cjs');

const NEVER_RAN = ['hookFailed', 'cancelledByParent'];

function watchProcess() {
  const file = process.argv[1];
  let isIdle = false;
  rows.doNotInherit(__filename);
  rows.note(`process ${file}`, file, [], 'broken', rows.EXITED);
  rows.flush();
  process.on('beforeExit', () => (isIdle = true));
  process.on('exit', (code) => {
    const isForced = /process\.exit .*\n.*node:internal\/test_runner\//.test(new Error().stack);
    // Any other status fails the file in Node's own report, which has the cause.
    if (isIdle || isForced || (code && !/at process\.exit /.test(new Error().stack))) {
      rows.note(`process ${file}`, file, []);
      rows.flush();
    }
  });
}

module.exports = async function* (events) {
  const titles = [];
  const printed = {};
  let count = 0;
  for await (const { type, data } of events) {
    if (type === 'test:stderr') {
      const file = rows.inProject(data.file);
      printed[file] = `${printed[file] || ''}${data.message}`.slice(-4000);
    } else if (type === 'test:start') {
      titles.splice(data.nesting, Infinity, data.name);
    } else if (type === 'test:pass' || type === 'test:fail') {
      const file = rows.inProject(data.file);
      const { error, type: kind } = data.details;
      const message = error ? rows.explain(error.cause || error) : '';
      const path = [...titles.slice(0, data.nesting), data.name];
      if (!data.nesting && data.name && rows.inProject(data.name) === file) {
        // A script that asserts without `node:test` is one test. Any other file without tests is none.
        const source = readFileSync(data.file, 'utf8');
        const isScript = /\bassert\b/.test(source) && !source.includes('node:test');
        const isFailure = isScript && /ERR_ASSERTION/.test(printed[file]);
        if (error) rows.noteFile(data.file, isFailure ? 'failed' : 'broken', printed[file] || message);
        else if (isScript) rows.noteFile(data.file, 'passed');
      } else if (kind === 'suite' && (!error || error.failureType === 'subtestsFailed')) {
        continue;
      } else if (data.skip !== undefined || data.todo !== undefined) {
        rows.note(count++, data.file, path, 'skipped');
      } else if (error) {
        const neverRan = kind === 'suite' || NEVER_RAN.includes(error.failureType);
        rows.note(count++, data.file, path, neverRan ? 'broken' : 'failed', message);
      } else {
        rows.note(count++, data.file, path, 'passed');
      }
    }
  }
  rows.finish();
};

if (process.env.NODE_TEST_CONTEXT && isMainThread && process.argv[1]) watchProcess();
