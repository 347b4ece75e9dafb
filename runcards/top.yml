# Needs what `global` needs, SMEFiT's database and `simu_reference_pdf`: see docs/top.md.
base: global
description: The PDFs and 20 operators of the top sector, from the global data and LHC top data.

simu_parameters:
- {name: OtG, latex: '$c_{tG}$'}
- {name: OtW, latex: '$c_{tW}$'}
- {name: OtZ, latex: '$c_{tZ}$'}
- {name: Opt, latex: '$c_{\varphi t}$'}
- {name: OpQM, latex: '$c_{\varphi Q}^{-}$'}
- {name: O3pQ3, latex: '$c_{\varphi Q}^{3}$'}
- {name: O81qq, latex: '$c_{Qq}^{1,8}$'}
- {name: O83qq, latex: '$c_{Qq}^{3,8}$'}
- {name: O8qt, latex: '$c_{tq}^{8}$'}
- {name: O8ut, latex: '$c_{tu}^{8}$'}
- {name: O8qu, latex: '$c_{Qu}^{8}$'}
- {name: O8dt, latex: '$c_{td}^{8}$'}
- {name: O8qd, latex: '$c_{Qd}^{8}$'}
- {name: O11qq, latex: '$c_{Qq}^{1,1}$'}
- {name: O13qq, latex: '$c_{Qq}^{3,1}$'}
- {name: O1qt, latex: '$c_{tq}^{1}$'}
- {name: O1ut, latex: '$c_{tu}^{1}$'}
- {name: O1qu, latex: '$c_{Qu}^{1}$'}
- {name: O1dt, latex: '$c_{td}^{1}$'}
- {name: O1qd, latex: '$c_{Qd}^{1}$'}
use_th_covmat: true

dataset_inputs-:
# Their events are in the absolute distributions and cross sections below.
- ATLAS_TTBAR_8TEV_TOT_X-SEC
- ATLAS_TTBAR_13TEV_TOT_X-SEC
- CMS_TTBAR_8TEV_TOT_X-SEC
- ATLAS_SINGLETOP_8TEV_T-RAP-NORM
- ATLAS_SINGLETOP_8TEV_TBAR-RAP-NORM
- ATLAS_SINGLETOP_13TEV_TCHANNEL-XSEC
- CMS_SINGLETOP_8TEV_TCHANNEL-XSEC
- CMS_SINGLETOP_13TEV_TCHANNEL-XSEC
# The operators would change this cross section, but no table says how.
- CMS_SINGLETOP_7TEV_TCHANNEL-XSEC

dataset_inputs+:
# Top pairs that follow the PDFs
- {dataset: ATLAS_TTBAR_7TEV_TOT_X-SEC, simu_fac: EFT_LO}
- {dataset: CMS_TTBAR_5TEV_TOT_X-SEC, simu_fac: EFT_LO}
- {dataset: CMS_TTBAR_7TEV_TOT_X-SEC, simu_fac: EFT_LO}
- {dataset: CMS_TTBAR_13TEV_TOT_X-SEC, simu_fac: NLO_QCD, simu_table: CMS_tt_13TeV_ljets_inc}
- {dataset: ATLAS_TTBAR_8TEV_2L_DIF_MTTBAR, frac: 0.75, simu_fac: NLO_QCD, simu_table: ATLAS_tt_8TeV_dilep_Mtt}
- {dataset: CMS_TTBAR_13TEV_2L_DIF_MTTBAR, frac: 0.75, simu_fac: NLO_QCD, simu_table: CMS_tt_13TeV_dilep_2016_Mtt}
- {dataset: CMS_TTBAR_13TEV_LJ_DIF_MTTBAR, frac: 0.75, simu_fac: NLO_QCD, simu_table: CMS_tt_13TeV_Mtt}
# Stored predictions. Of the analyses that share events, only the latest is here.
# Top pairs. The first needs its theory covariance: without it, the SM has χ²/N = 5.
# CMS_tt2D_8TeV_dilep_MttYtt is left out, as its stored SM is 10% too low: see docs/top.md.
- {dataset: ATLAS_tt_8TeV_ljets_Mtt, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: ATLAS_tt_13TeV_ljets_2016_Mtt, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_tt_8TeV_ljets_Ytt, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_tt_13TeV_dilep_2015_Mtt, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_tt_13TeV_ljets_2015_Mtt, simu_fac: NLO_QCD, use_fixed_predictions: true}
# Charge asymmetries and W helicities
- {dataset: ATLAS_CMS_tt_AC_8TeV, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: ATLAS_tt_13TeV_asy_2022, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_tt_13TeV_asy, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: ATLAS_WhelF_8TeV, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: ATLAS_Whel_13TeV, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_WhelF_8TeV, simu_fac: NLO_QCD, use_fixed_predictions: true}
# Top pairs with a boson
- {dataset: ATLAS_ttZ_8TeV, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: ATLAS_ttZ_13TeV_pTZ, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_ttZ_8TeV, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_ttZ_13TeV_pTZ, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: ATLAS_ttW_8TeV, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: ATLAS_ttW_13TeV_2016, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_ttW_8TeV, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_ttW_13TeV, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: ATLAS_tta_8TeV, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_tta_8TeV, simu_fac: NLO_QCD, use_fixed_predictions: true}
# Single top quarks
- {dataset: ATLAS_t_tch_8TeV_diff_Yt, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: ATLAS_t_tch_13TeV_inc, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_t_tch_8TeV_inc, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_t_tch_13TeV_inc, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_t_tch_13TeV_2019_diff_Yt, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: ATLAS_t_sch_8TeV, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: ATLAS_t_sch_13TeV_inc, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_t_sch_8TeV, simu_fac: NLO_QCD, use_fixed_predictions: true}
# Single top quarks with a boson
- {dataset: ATLAS_tW_8TeV_inc, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: ATLAS_tW_slep_8TeV_inc, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: ATLAS_tW_13TeV_inc, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_tW_8TeV_inc, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_tW_13TeV_inc, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_tW_13TeV_slep_inc, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: ATLAS_tZ_13TeV_run2_inc, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_tZ_13TeV_pTt, simu_fac: NLO_QCD, use_fixed_predictions: true}
# Four heavy quarks
- {dataset: ATLAS_tttt_13TeV_2023, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: ATLAS_tttt_13TeV_slep_inc, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_tttt_13TeV_2023, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_tttt_13TeV_slep_inc, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: ATLAS_ttbb_13TeV_2016, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_ttbb_13TeV, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_ttbb_13TeV_2016, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_ttbb_13TeV_dilepton_inc, simu_fac: NLO_QCD, use_fixed_predictions: true}
- {dataset: CMS_ttbb_13TeV_ljets_inc, simu_fac: NLO_QCD, use_fixed_predictions: true}
