import { defineConfig } from 'vite';

export default defineConfig({
  // Relative, so that a proxy can serve the console under any path.
  base: './',
  build: {
    outDir: '../dist/console',
    emptyOutDir: true,
    // The content security policy allows no data: address.
    assetsInlineLimit: 0,
    modulePreload: false,
    // The bundle holds Preact and uPlot, whose licences must travel with them.
    license: { fileName: 'licenses.md' },
  },
});
