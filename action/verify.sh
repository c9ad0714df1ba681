#!/usr/bin/env bash
# Verifies the receipts that a pull request adds. It starts in a checkout of the pull request's head, with the variables
# that action.yml sets. Its argument is the `handrail` command. One receipt that verifies is enough.
set -euo pipefail

handrail=$1
most_receipts=20
scratch=$(mktemp -d "$RUNNER_TEMP/receipt.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

refuse() {
  echo "FAIL  $1"
  exit 1
}

verify() {
  local head=$PWD base=$scratch/base receipts=() options=() trusted fork file
  [[ $RERUN == true || $RERUN == false ]] || refuse "The input rerun must be true or false."
  [[ -n $HEAD_COMMIT ]] || refuse "This action works only on the events pull_request and pull_request_target."
  [[ $(git rev-parse HEAD) == "$HEAD_COMMIT" ]] || refuse "The checkout is not at the pull request's head."
  trusted=$(git rev-parse --verify "refs/remotes/origin/$BASE_BRANCH^{commit}")
  fork=$(git merge-base "$trusted" HEAD)
  git clone --quiet --shared --no-checkout . "$base"
  git -C "$base" checkout --quiet --detach "$trusted"

  for file in "$base/$KEYS" "$base/$KEYS"/*.pem; do
    if [[ -f $file ]]; then options+=(--key "$file"); fi
  done
  [[ ${#options[@]} -gt 0 || $RERUN == true ]] || refuse "The base branch has no key in $KEYS."
  if [[ -n $WORKFLOW ]]; then options+=("--workflow=$WORKFLOW" "--library=$base/$FOLDER"); fi
  if [[ $RERUN == true ]]; then options+=(--rerun "--base=$fork" ${TESTS:+"--tests=$TESTS"}); fi
  [[ $(realpath "$head/$FOLDER") == "$(realpath -s "$(pwd -P)/$FOLDER")" ]] || refuse "The folder $FOLDER is a link."

  git --literal-pathspecs diff -z --name-only --no-renames --diff-filter=d "$fork" HEAD -- "$FOLDER/.handrail/receipts" \
    >"$scratch/names"
  while IFS= read -r -d '' file; do
    # No receipt covers this folder, so nothing else may come in through it.
    [[ $file == *.json ]] || refuse "$(printf %q "$file") is no receipt, and does not belong among them."
    receipts+=("$file")
  done <"$scratch/names"
  [[ ${#receipts[@]} -gt 0 ]] ||
    refuse "This pull request adds no receipt. Commit one: handrail receipt ID --output .handrail/receipts/ID.json"
  [[ ${#receipts[@]} -le $most_receipts ]] || refuse "This pull request adds more than $most_receipts receipts."

  cd "$base"
  for file in "${receipts[@]}"; do
    printf '%q\n' "$file"
    HANDRAIL_HOME=$scratch/data "$handrail" verify "$head/$file" "--workspace=$head/$FOLDER" "${options[@]}" && exit 0
  done
  exit 1
}

set +e
(
  set -e
  verify
) >"$scratch/output" 2>&1
status=$?
set -e

# The output names the pull request's files. The runner must take none of it for a command, nor the summary for markup.
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$token"
cat "$scratch/output"
echo "::$token::"
{
  if [[ $status == 0 ]]; then echo "### The receipt verifies"; else echo "### No receipt verifies"; fi
  echo
  tr '\r' ' ' <"$scratch/output" | sed 's/^/    /'
} >>"$GITHUB_STEP_SUMMARY"
[[ $status == 0 ]] || echo "::error::This pull request carries no receipt that verifies. The job's summary says why."
exit "$status"
