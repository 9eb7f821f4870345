# LDCformer for shipping: it trains on every dataset listed and keeps none for testing.
# Each dataset gives the dev set its official dev subjects, or else a fifth of its subjects.
# List your own with --data.train '[NAME, ...]'.
base: fas_ocim.yaml
data:
  init_args:
    train: [oulu_npu, casia_fasd, replay_attack, msu_mfsd]
    threshold_anchor: 1 # so that a single odd dev camera cannot let attacks in
