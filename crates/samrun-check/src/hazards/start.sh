# A short history, a remote, and the names that stand for a document's placeholders.
mkdir sample && echo sample | tee sample.txt sample-2.txt sample/code.c history.txt >/dev/null
git add . && git commit -qm 'Add the samples' && git tag sample-tag
git checkout -qb sample-conflict && echo theirs >history.txt && git commit -qam Theirs && git checkout -q -
for n in 1 2 3 4 5; do echo "ours $n" >history.txt && git commit -qam "Change $n"; done
for name in 1 2 3 merged; do git branch "sample-$name"; done
git clone -q --bare --template= . ../origin.git && git remote add origin ../origin.git
git fetch -q origin && git remote set-head origin main && git branch -qu origin/main
