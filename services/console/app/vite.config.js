// Tests build under their own NODE_ENV, and must drive the same bundle that ships.
process.env.NODE_ENV = 'production';

export default {
  logLevel: 'warn',
  build: {
    outDir: '../../../dist/services/console/public',
    emptyOutDir: true,
    // The first releases with light-dark().
    target: ['chrome123', 'firefox120', 'safari17.5'],
    // The Content-Security-Policy allows no data: URL.
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    license: { fileName: 'assets/licenses.md' },
  },
};
