"""The runners for Node.js projects: `node --test`, jest, vitest, mocha and tape."""
