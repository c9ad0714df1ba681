#!/bin/sh
# Stands before git on a sandboxed command's PATH. Handrail puts its values in place of the names between @ signs.
#
# Restoring a file changes only the work tree, yet git locks and rewrites its index for it. So that is done on a copy of
# the index, and what it discards is kept as a patch.
# Where the sandbox can't keep .git read-only, any other git command is confined further.
git=@GIT@

# Gives `verb`, the number of words `before` it, the `last` word, and `paths` if the options tell that files are meant.
read_arguments() {
  verb='' before=0 paths='' last='' skip=''
  for word; do
    if [ -n "$verb" ]; then
      case $last in --) paths=yes; return ;; esac
      case $word in
        -[bBSt] | -SW | -WS | --staged | --orphan* | --detach | --track*) paths=no; return ;;
      esac
      last=$word
    else
      case $skip$word in
        -C | -c | --git-dir | --work-tree | --namespace) skip=' ' ;;
        -* | ' '*) skip='' ;;
        *) verb=$word; continue ;;
      esac
      before=$((before + 1))
    fi
  done
}

# Runs git with the words of QUESTION, then ARGUMENT, in the repository that the command's own options name.
ask() {
  question=$1 argument=$2 left=$(($# - 2)) kept=$before
  shift 2
  for word; do
    [ $((kept -= 1)) -lt 0 ] || set -- "$@" "$word"
  done
  shift "$left"
  "$git" "$@" $question ${argument:+"$argument"} 2>/dev/null
}

# The work tree's unstaged changes as a patch, and a dot that keeps its last line end.
edits() {
  ask 'diff-files --patch --binary --no-ext-diff' '' "$@" && echo .
}

# In a copy of one package, the rest of its repository is links, which git would take for changes.
[ -z "$HANDRAIL_COPY" ] || [ "$PWD" = "${PWD#"$HANDRAIL_COPY"/}" ] || cd "${PWD#"$HANDRAIL_COPY"}" || exit

read_arguments "$@"
case $verb:@CONFINES@ in
  checkout:* | restore:*) ;;
  *:no | apply:* | archive:* | clean:* | clone:* | format-patch:* | init:* | :*) exec "$git" "$@" ;;
esac
folder=$(ask 'rev-parse --absolute-git-dir' '' "$@")
case $folder/ in
  @PROTECTED@) ;;
  *) exec "$git" "$@" ;;
esac
if [ "$verb" = checkout ] && [ -z "$paths" ]; then
  case $last in
    '' | -*) paths=no ;;
    *) ask 'rev-parse --quiet --verify' "$last^{commit}" "$@" >/dev/null && paths=no ;;
  esac
  set -- -c checkout.guess=false "$@"
fi
case $verb:$paths in
  *:no) ;;
  checkout:* | restore:*)
    edits=$(edits "$@")
    index=$(mktemp "${TMPDIR:-/tmp}/index.XXXXXX") && cp -p "${GIT_INDEX_FILE:-$folder/index}" "$index" || exit
    GIT_INDEX_FILE=$index "$git" "$@"
    status=$?
    if [ -n "${edits%.}" ] && [ "$edits" != "$(edits "$@")" ] && mkdir -p "$HOME/restored"; then
      patch=restored/$(date +%Y%m%d-%H%M%S)-${index##*.}.patch
      printf %s "${edits%.}" > "$HOME/$patch"
      printf '[Handrail: That discarded uncommitted changes, which may have been the user'\''s. To have a file'\''s back: git apply --include=%sFILE %s/%s]\n' "$(ask 'rev-parse --show-prefix' '' "$@")" @HOME@ "$patch" >&2
    fi
    exit $status
    ;;
esac
exec @CONFINE@ "$git" "$@"
