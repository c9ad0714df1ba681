// Preloaded in tape, which by itself reports assertions and not tests, names no files, and stops at the first exception.
'use strict';
const Module = require('module');
const { realpathSync } = require('fs');
const { dirname, isAbsolute, join } = require('path');
const rows = require('./rows.cjs');

const tape = dirname(require.resolve('tape', { paths: [process.cwd(), realpathSync(process.argv[1])] }));
const Results = require(join(tape, 'lib/results.js'));
const { push, only } = Results.prototype;
const { _load: load } = Module;
const cases = [];
const running = [];
let loading = null;
let isOver = false;
const isExit = rows.trapExit(() => loading || (running.length > 0 && !isOver && running[0].file));

/** The file whose top level is making a test, perhaps through a function from another file. */
function declaringFile() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, calls) => calls.map((it) => it.getFileName()), stackTraceLimit: 100 });
  const files = new Error().stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  let found = loading;
  for (const file of files.filter(Boolean)) {
    if (/^(node:)?internal\/modules\//.test(file)) break;
    if (/^(file:)?\//.test(file) && !file.includes('/node_modules/') && dirname(file) !== __dirname) found = file;
  }
  return found;
}

function settle(it, outcome, message) {
  it.outcome = outcome;
  rows.note(it.key, it.file, it.titles, outcome, message);
}

function stop({ test }, error) {
  test.error(error || new Error(String(error)));
  if (test.calledEnd) test._end();
  else test.end();
}

function watch(test, file, above) {
  const it = { test, file, titles: [...above, test.name], key: cases.length };
  const { _cb: body } = test;
  const failures = [];
  let passes = 0;
  let subtests = 0;
  let exited = false;
  const judge = () => {
    if (exited) settle(it, 'broken', failures.join('\n'));
    else if (test._skip || test._todo) settle(it, 'skipped');
    else if (failures.length) settle(it, 'failed', failures.join('\n'));
    else if (passes || subtests) settle(it, 'passed');
    else settle(it, 'skipped', 'It made no assertions.');
  };
  cases.push(it);
  settle(it, 'broken', rows.EXITED);
  if (body) {
    test._cb = function (...values) {
      try {
        return body.apply(this, values);
      } catch (error) {
        return stop(it, error);
      }
    };
  }
  test.on('prerun', () => running.unshift(it));
  test.on('test', (inner) => {
    subtests++;
    watch(inner, file, it.titles);
  });
  test.on('result', (result) => {
    if (typeof result === 'string' || result.skip || result.todo) return;
    const { ok, name, operator, actual, expected, at, error } = result;
    if (ok) passes++;
    else if (operator === 'error') failures.push(rows.explain(actual || error));
    else failures.push(rows.explain({ message: `${name} (${operator})`, stack: at && `    at ${at}`, actual, expected }));
    exited = exited || (!ok && (isExit(error) || isExit(actual)));
    // A plan that was not met fails the test after its end.
    if (it.hasEnded) judge();
  });
  test.on('end', () => {
    if (running.includes(it)) running.splice(running.indexOf(it), 1);
    it.hasEnded = true;
    judge();
  });
}

Results.prototype.push = function (test) {
  watch(test, declaringFile(), []);
  return push.call(this, test);
};

Results.prototype.only = function (test) {
  this.once('done', () => cases.forEach((it) => this._only !== it.test && it.titles.length === 1 && settle(it, 'skipped')));
  return only.call(this, test);
};

function loadTestFile(file, loadIt) {
  const fail = (error) => rows.noteFile(file, 'broken', rows.explain(error));
  const done = () => void (loading = null);
  loading = file;
  try {
    const result = loadIt();
    if (result instanceof Promise) return result.catch(fail).then(done);
  } catch (error) {
    fail(error);
  }
  return done();
}

Module._load = function (request, parent) {
  const loadIt = () => load.apply(this, arguments);
  if (!parent || parent.filename !== join(tape, 'bin/tape')) return loadIt();
  if (isAbsolute(request)) return loadTestFile(request, loadIt);
  return request === './import-or-require' ? (file) => loadTestFile(file, () => loadIt()(file)) : loadIt();
};

process.on('uncaughtException', (error) => {
  if (process.listenerCount('uncaughtException') > 1) return;
  if (running.length) stop(running[0], error);
  else rows.note('uncaught', null, ['Uncaught error'], 'broken', rows.explain(error));
});

// Older releases of tape let a test that never ends keep all later ones from running.
process.on('beforeExit', () => {
  const [it] = running;
  if (it && !('_stalled' in it.test)) setImmediate(stop, it, new Error('The test never ended.'));
});

process.on('exit', () => {
  isOver = true;
  if (cases.length) rows.finish();
  else rows.flush();
});

rows.doNotInherit(__filename);
