# The loss terms. Each variant switches off those that its name leaves out, and keeps the config's weights
# for the rest. tran_trip is L_trip + L_tran; dual_fixed is the paper's L'_dual.
title: "LDCformer Table 4: loss terms"
config: fas_ocim.yaml
protocols: [ICM-O, OULU-4]
variants:
  ls: {model.dual_weight: 0, model.sc_weight: 0, model.trip_weight: 0, model.tran_weight: 0}
  ls+dual_fixed: {model.sc_weight: 0, model.trip_weight: 0, model.tran_weight: 0, fixed_auxiliary: true}
  ls+dual: {model.sc_weight: 0, model.trip_weight: 0, model.tran_weight: 0}
  ls+sc: {model.dual_weight: 0, model.trip_weight: 0, model.tran_weight: 0}
  ls+tran_trip: {model.dual_weight: 0, model.sc_weight: 0}
  ls+dual+sc: {model.trip_weight: 0, model.tran_weight: 0}
  ls+dual+sc+trip: {model.tran_weight: 0}
  ls+dual+sc+tran_trip: {}
metrics: [hter, auc, acer]
paper:
  ICM-O:
    ls: {hter: 12.21, auc: 94.36}
    ls+dual_fixed: {hter: 11.29, auc: 94.79}
    ls+dual: {hter: 10.20, auc: 96.14}
    ls+sc: {hter: 9.66, auc: 96.57}
    ls+tran_trip: {hter: 9.43, auc: 96.60}
    ls+dual+sc: {hter: 9.02, auc: 96.92}
    ls+dual+sc+trip: {hter: 8.59, auc: 96.96}
    ls+dual+sc+tran_trip: {hter: 6.77, auc: 97.89}
  OULU-4:
    ls: {acer: 2.51 ± 0.66}
    ls+dual_fixed: {acer: 2.03 ± 0.11}
    ls+dual: {acer: 1.69 ± 0.68}
    ls+sc: {acer: 1.43 ± 0.51}
    ls+tran_trip: {acer: 1.47 ± 1.97}
    ls+dual+sc: {acer: 1.19 ± 1.18}
    ls+dual+sc+trip: {acer: 0.69 ± 0.19}
    ls+dual+sc+tran_trip: {acer: 0.25 ± 0.42}
