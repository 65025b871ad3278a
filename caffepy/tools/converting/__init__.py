"""`caffepy convert weights` and `convert net`, and the upgrade tools of the `caffe` binary."""
