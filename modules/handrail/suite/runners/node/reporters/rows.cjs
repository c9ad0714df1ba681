// Writes the rows of the report, whose format is described in ../report.py.
'use strict';
const { appendFileSync, realpathSync } = require('fs');
const { dirname, relative, resolve } = require('path');
const { fileURLToPath } = require('url');
const { inspect } = require('util');

// Tests may replace any of these.
const { stringify } = JSON;
const { TEST_REPORT: report, TEST_STEP: step } = process.env;
const start = process.cwd();
const root = dirname(realpathSync(__dirname));
let unwritten = '';

const EXITED = 'The process exited before its tests had finished.';

function inProject(file) {
  return file ? relative(root, file.startsWith('file:') ? fileURLToPath(file) : resolve(start, file)) : null;
}

function text(value) {
  return String(value).split(`file://${root}/`).join('').split(`${root}/`).join('').split(root).join('.');
}

/** An error as text, with the values that were compared if its message leaves them out. */
function explain(error) {
  if (!error || typeof error !== 'object') return String(error);
  const { message = '', stack = '', expected, actual } = error;
  const whole = String(stack).includes(message) ? String(stack) : `${message}\n${stack}`;
  const isTold = (expected === undefined && actual === undefined) || String(message).includes('\n');
  return isTold ? whole : `${whole}\nexpected: ${inspect(expected)}\nactual: ${inspect(actual)}`;
}

/** Notes a case. With no titles it stands for its whole file; with no outcome it is withdrawn. */
function note(key, file, titles, outcome, message = '') {
  const row = { key: `${step} ${key}`, file: inProject(file), titles: titles.map(text), outcome };
  unwritten += `\n${stringify({ ...row, message: text(message).slice(0, 8000) })}\n`;
}

function noteFile(file, outcome, message) {
  note(`file ${inProject(file)}`, file, [], outcome, message);
}

/** Rows wait for this, since a test may have replaced the file system for a while. */
function flush() {
  if (unwritten) appendFileSync(report, unwritten);
  unwritten = '';
}

/** Says that the runner has come to its end. */
function finish() {
  unwritten += `\n${stringify({ key: step })}\n`;
  flush();
}

/** Makes `process.exit` break the file that `current` gives, and throw, so that the other files still run. */
function trapExit(current) {
  const { exit } = process;
  const trapped = new Set();
  process.exit = function (code) {
    const file = current();
    if (!file) return exit.apply(process, arguments);
    const error = new Error(`process.exit(${code === undefined ? '' : code}) was called before the tests had finished.`);
    noteFile(file, 'broken', explain(error));
    trapped.add(error);
    throw error;
  };
  return (error) => trapped.has(error);
}

/** Keeps a process that a test forks from loading this preloaded file too. */
function doNotInherit(file) {
  const at = process.execArgv.findIndex((it) => it.startsWith('--require=') && it.endsWith(relative(root, file)));
  if (at >= 0) process.execArgv.splice(at, 1);
}

module.exports = { EXITED, doNotInherit, explain, finish, flush, inProject, note, noteFile, trapExit };
