# Tests build the samples in these pages.
exports_files(glob(["*.md"]))
