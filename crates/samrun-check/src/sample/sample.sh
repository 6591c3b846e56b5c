# A repository for most git commands to run in: a history with a merge and a tag, three branches
# that are ahead of main and one that conflicts with it, a remote, three stashes, and changes that
# are staged, unstaged, untracked and ignored.

# From git 3.0 on, refs are in a reftable unless it is told otherwise. samrun reads them as files.
export GIT_DEFAULT_REF_FORMAT=files
[ ! -d .git/reftable ] || git refs migrate --ref-format=files

git config pull.rebase false
echo 'sample.log' >> .git/info/exclude

# Each commit rewrites its own line of history.txt, so that any can be reverted, picked or dropped.
lines=()
for ((n = 0; n < 100; n++)); do lines[n]="line $n"; done
change() {
    lines[$1 * 4]="change $1$2"
    printf '%s\n' "${lines[@]}" > history.txt
    git commit -q -m "Change $1$2" history.txt
}
# branch NAME START CHANGE... leaves HEAD on the new branch.
branch() (
    git checkout -q -b "$1" "$2"
    shift 2
    for number; do change "$number" "$suffix"; done
)

mkdir sample
printf '%s\n' "${lines[@]}" | tee history.txt sample.txt sample-2.txt stashed.txt > /dev/null
printf 'int sample(void)\n{\n\treturn 0;\n}\n' > sample/code.c
git add .
git commit -q -m 'Add the samples'

suffix=
git checkout -q -b merged
echo merged > sample/merged.txt
git add sample
git commit -q -m 'Add a file on a branch'
git checkout -q main
git merge -q --no-ff -m 'Merge a branch' merged
git branch -q -m merged sample-merged
git tag -a -m 'A release' sample-tag

for number in 1 2 3 4 5 6 7 8; do change "$number"; done
suffix=', another way' branch sample-conflict main 9
git checkout -q main
change 9
branch sample-3 main 10
branch sample-2 main 11
branch sample-1 main 12 13 14 15
git checkout -q main

# Main is one commit ahead of the remote's.
git clone -q --bare --template= . ../origin.git
git --git-dir=../origin.git update-ref refs/heads/main main~1
git --git-dir=../origin.git repack -q -a -d -n
git remote add origin ../origin.git
git fetch -q origin
git remote set-head origin main
git branch -q -u origin/main

for number in 1 2 3; do
    echo "uncommitted work: stash $number." >> stashed.txt
    git stash -q
done

echo 'uncommitted work: staged.' >> sample-2.txt
git add sample-2.txt
# Every file is copied for every command, so there are as few as can be.
git repack -q -a -d -n
git pack-refs --all
rm -rf .git/logs/refs/remotes .git/COMMIT_EDITMSG .git/objects/pack/*.rev ../origin.git/objects/pack/*.{rev,bitmap}

{ echo 'uncommitted work: unstaged.'; git show :sample.txt; } > sample.txt
echo 'uncommitted work: untracked.' > untracked.txt
echo 'uncommitted work: ignored.' > sample.log
