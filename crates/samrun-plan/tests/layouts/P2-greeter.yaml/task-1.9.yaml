id: 1.9
title: Greet
status: pending
body: |
  ## Verification Steps

  1. `test -s greet.txt`
