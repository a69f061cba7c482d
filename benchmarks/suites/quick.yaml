# A first look, small enough for a laptop's CPU.
cases:
  - {operation: eig, sizes: [64, 128, 256, 512, 256x16x16]}
  - {operation: pivoted_qr, sizes: [128, 256, 512, 1024, 4096x128]}
