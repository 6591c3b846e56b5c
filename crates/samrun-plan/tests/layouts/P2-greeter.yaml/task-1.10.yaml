id: 1.10
title: Part
status: pending
verification-steps: "`test -s part.txt`"
