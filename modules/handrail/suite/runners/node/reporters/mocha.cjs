// Preloaded in mocha, which by itself stops at the first file that does not load and says nothing of tests that it
// leaves out.
'use strict';
const { realpathSync } = require('fs');
const rows = require('./rows.cjs');

const found = require(require.resolve('mocha', { paths: [process.cwd(), realpathSync(process.argv[1])] }));
const { prototype } = found.prototype ? found : found.default;
const { loadFilesAsync, run } = prototype;
let running = null;
const isExit = rows.trapExit(() => running);

/** Yields once for each file, while that is the only one that mocha knows of. */
function* oneByOne(mocha) {
  const { files } = mocha;
  Object.assign(mocha.options, { forbidOnly: false, forbidPending: false });
  for (running of files) {
    mocha.files = [running];
    yield (error) => rows.noteFile(running, 'broken', rows.explain(error));
  }
  running = null;
  mocha.files = files;
  mocha.loadFiles = () => {};
}

if (loadFilesAsync) {
  prototype.loadFilesAsync = async function (...options) {
    for (const fail of oneByOne(this)) await loadFilesAsync.apply(this, options).catch(fail);
  };
}

/** A `describe` that threw is never closed, so later files are inside it. Its title is no part of their names. */
function titlesOf(item) {
  const titles = [item.title];
  for (let it = item.parent; it && !it.root; it = it.parent) if (it.file === item.file) titles.unshift(it.title);
  return titles;
}

/** A retry is a copy of the test. */
function firstTry(test) {
  if (test.retriedTest) return test.retriedTest() || test;
  const isCopy = test.type === 'test' && test.currentRetry() > 0;
  return (isCopy && test.parent.tests.find((it) => it.title === test.title)) || test;
}

prototype.run = function (...options) {
  for (const fail of loadFilesAsync ? [] : oneByOne(this)) {
    try {
      this.loadFiles();
    } catch (error) {
      fail(error);
    }
  }
  const cases = new Map();
  const settle = (test, outcome, message) => {
    const original = firstTry(test);
    if (!cases.has(original)) cases.set(original, { key: cases.size, titles: titlesOf(test) });
    const it = cases.get(original);
    if (it.outcome === 'failed') return;
    it.outcome = outcome;
    rows.note(it.key, test.file, it.titles, outcome, message);
  };
  const eachTest = (suite, visit) => {
    suite._bail = false;
    suite.tests.forEach(visit);
    suite.suites.forEach((it) => eachTest(it, visit));
  };
  // What `.only` or `--grep` leaves out stays skipped.
  eachTest(this.suite, (test) => settle(test, 'skipped'));
  const runner = run.apply(this, options);
  const waiting = new Set();
  const start = () => {
    eachTest(this.suite, (test) => {
      if (runner._grep.test(test.fullTitle()) === Boolean(runner._invert)) return;
      waiting.add(test);
      settle(test, 'broken', rows.EXITED);
    });
    rows.flush();
  };
  const end = (outcome) => (test, error) => {
    waiting.delete(firstTry(test));
    const message = error && rows.explain(error);
    if (test.type === 'test') return settle(test, isExit(error) ? 'broken' : outcome, message);
    rows.note(`hook ${test.file} ${test.title}`, test.file, titlesOf(test), 'broken', message);
    if (test.parent) eachTest(test.parent, (it) => waiting.has(it) && settle(it, 'broken', message));
  };
  // Before version 8, the run has begun by now.
  if (runner.stats && runner.stats.start) start();
  else runner.once('start', start);
  runner.on('test', (test) => (running = test.file));
  runner.on('pass', end('passed')).on('fail', end('failed')).on('pending', end('skipped'));
  runner.on('end', () => {
    running = null;
    rows.finish();
  });
  return runner;
};

process.on('exit', rows.flush);
