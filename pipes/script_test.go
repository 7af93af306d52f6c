package pipes

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// withCrash gives a command the program crash, which prints a line and exits 1.
func withCrash(t *testing.T, script string) Command {
	t.Helper()
	dir := t.TempDir()
	if err := os.Symlink("/bin/sh", filepath.Join(dir, "shell")); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "crash.sh"), []byte("echo half; echo 'Broken pipe: EPIPE' >&2; exit 1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return Command{Script: strings.ReplaceAll(script, "CRASH", "./shell crash.sh"), Dir: dir}
}

func TestACrashAnywhereFails(t *testing.T) {
	t.Parallel()
	pool := testPool(t)
	for _, script := range []string{
		"CRASH >t\nsort t",
		"CRASH | sort >t; cat t",
		"CRASH >t && sort t; rm -f t",
		"CRASH 2>/dev/null >t && sort t; rm -f t",
		"cat <(CRASH)",
		"while read -r x; do echo $x; done < <(CRASH)",
		"if grep -qf <(CRASH); then echo found; fi",
		"tee >(cat >/dev/null; sleep 0.1; CRASH)",
		"echo $(CRASH)",
		"echo `CRASH`",
		"echo \"a `echo \\`CRASH\\``\"",
		"x=$(CRASH); echo $x",
		"x=$(CRASH; echo b) || echo handled",
		"f() { local x=$(CRASH); }; f",
		"export X=$(CRASH); cat",
		"for x in $(CRASH); do echo $x; done",
		"cat <<EOF\n$(CRASH)\nEOF",
		"[ \"$(CRASH)\" = a ] || echo no",
		"CRASH & wait",
		"CRASH >t & wait; cat t",
		"CRASH & a=$!; true & wait $a $!",
		"{ sleep 0.1; CRASH; } & cat",
		"CRASH | cat & wait",
		"(CRASH &); cat",
		"(CRASH; echo b)",
		"{ CRASH; echo b; } >t; cat t",
		"for i in 1 2; do [ $i = 2 ] || CRASH; done",
		"for i in 1 2; do [ $i = 2 ] || CRASH; done || exit 1",
		"if true; then CRASH; echo b; fi",
		"case a in a) CRASH ;; esac; cat",
		"main() { CRASH; echo b; }; main",
		"main() { CRASH; echo b; }; main || exit 1",
		"main() { CRASH; echo b; }; main; exit $?",
		"main() { CRASH; }; main && echo done; cat",
		"f() { CRASH; }; g() { f; echo b; }; if g; then cat; fi",
		"CRASH; echo \"status $?\" >&2; cat",
		"time CRASH; cat",
		"CRASH | grep h || [ $? = 1 ]",
		"if CRASH | grep -q z; then cat; fi",
		"set -x; CRASH | cat; cat",
		"CRASH | sort | head -n 1",
		"CRASH | head -n 1",
		"CRASH | { sleep 0.2; sed 1q; }",
		"trap 'echo oops >&2' ERR; CRASH; cat",
		"set +e +o pipefail; CRASH | cat",
		"shopt -s lastpipe; cat | CRASH; echo",
	} {
		_, _, err := filter(t, pool, withCrash(t, script), "a\n")
		if got := reasonOf(t, err); got != "exit status 1, in `./shell crash.sh`" && !strings.HasPrefix(got, "exit status 1, in `./shell crash.sh ") {
			t.Errorf("%s\nfailed with %q", script, got)
		}
	}
}

func TestTheShellsOwnFailuresCount(t *testing.T) {
	t.Parallel()
	pool := testPool(t)
	for _, script := range []string{
		"cat >/dev/full; echo b",
		"cd missing\ncat",
		"cd missing && cat\necho b",
		"grep z <missing >t; cat",
		"grep z <missing | cat",
		"grep z <missing & wait",
		"grep -c z missing; cat",
		"read -r x <missing; cat",
		"while read -r x; do grep z; done <missing; cat",
		"echo $(<missing)",
		"x=$(<missing); cat",
		"echo $(exit 3)",
		"(exit 3); cat",
		"f() { return 3; }; f; cat",
		"for v in 1 1.5 2; do s=$((s + v)); done\necho $s",
		"for v in 1 1.5 2; do ((s += v)); done\necho $s",
		"[ x -gt 1 ]; cat",
		"if [ 1.5 -gt 1 ]; then cat; fi",
		"if [ a ] && ! grep -q z missing; then cat; fi",
		"v=1.5; if ((v > 2)); then cat; fi",
		"echo missing | xargs grep z; cat",
		"set -e; test -s missing; cat",
		"cat; if true; then test -e missing; fi",
		"cat; if false; then true; else { echo; [ -e missing ]; }; fi",
		"cat; case a in a) (echo; [[ -e missing ]]) ;; esac",
		"cat >t; [ ! -s t ]",
		"cat; [ a = b ] && [[ a = a ]]",
		"grep z missing || [ $? = 1 ]; cat",
		"f() { ls missing || test -e optional; }; f; cat",
		"ls missing; [ $? = 0 ]; cat",
		"set -e; grep z >t; cat t",
		"eval 'exit 3' | cat",
		"f() { false; }; export -f f; f; cat",
	} {
		if output, _, err := filter(t, pool, Command{Script: script}, "a\n"); reasonOf(t, err) == "" {
			t.Errorf("%s\nsucceeded with %q", script, output)
		}
	}
}

func TestFalsePredicatesAndHandledFailuresSucceed(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	pool := testPool(t)
	for script, want := range map[string]string{
		"grep z >t; wc -l <t":                              "0\n",
		"grep z >t && sort t":                              "",
		"grep z | wc -l >n && cat n":                       "0\n",
		"set -eo pipefail; grep z | wc -l >n; cat n":       "0\n",
		"x=$(grep z)":                                      "",
		"x=$(grep z) && echo found; echo \"[$x]\"":         "[]\n",
		"x=$(grep z) || echo none":                         "none\n",
		"echo [$(grep z)]; cat <(grep z /dev/null)":        "[]\n",
		"grep z & wait $!":                                 "",
		"exec grep z >&2":                                  "",
		"diff <(echo a) <(echo b) | wc -l":                 "4\n",
		"cmp -s - /dev/null; echo $?":                      "1\n",
		"if true; then test -e missing; fi; cat":           "a\n",
		"cat; if true; then [ -e missing ] && echo no; fi": "a\n",
		"cat; for i in 1; do test -e missing; done":        "a\n",
		"[ a = b ]; grep z || [ $? = 1 ]; echo end":        "end\n",
		"if [ x -gt 1 ] 2>/dev/null; then echo yes; fi; grep -q z; [ $? = 0 ] && echo found; echo end":            "end\n",
		"if ! grep -q z <<<a && [ a = b ] || ((1 > 2)); then echo yes; else echo no; fi":                          "no\n",
		"if diff <(echo a) <(echo b) | grep -q '^>'; then echo differs; fi":                                       "differs\n",
		"cat >f; echo f | xargs -n 1 grep z; find . -name f -exec grep z {} +; echo f | xargs grep -c a":          "1\n",
		"v=false; log() { $v && echo $1; }; log x; cat":                                                           "a\n",
		"for i in 1 2; do echo $i | sh -c 'read i; [ $i = 1 ]' >/dev/null && echo $i; done":                       "1\n",
		"rm missing 2>/dev/null; echo $(ls *.none 2>/dev/null | wc -l)":                                           "0\n",
		"d=$(date -d never 2>/dev/null); [ -z \"$d\" ] && echo none; e=$(CRASH 2>/dev/null >t); echo ${e:-empty}": "none\nempty\n",
		"set -x; yes | sed 1q; grep z; echo end":                                                                  "y\nend\n",
		"n=0; ((n++)); let m=0; echo $n":                                                                          "1\n",
		"while read -r x; do [ $x = b ] && echo $x; done":                                                         "",
		"cat | while read -r x; do [[ $x = b ]] && echo $x; done":                                                 "",
		"read -r x; read -r y; echo $x":                                                                           "a\n",
		"IFS=, read -r x y <<<'1,2'; echo $y":                                                                     "2\n",
		"printf b >t; read -r x <t; echo $x":                                                                      "b\n",
		"if grep -q z; then echo yes; else echo no; fi":                                                           "no\n",
		"if yes | grep -q y; then echo yes; fi":                                                                   "yes\n",
		"if cat | grep z | cat; then echo yes; else echo no; fi":                                                  "no\n",
		"(grep -q z) && echo yes; echo end":                                                                       "end\n",
		"has() { grep -q $1 <<<a; }; has z && echo z; has a && echo a; has z; if has z; then echo z; fi":          "a\n",
		"f() { [ -n \"$1\" ] || return; echo $1; }; f ''; f '' || echo no; f b":                                   "no\nb\n",
		"odd() { if (($1 % 2)); then return 0; fi; return 1; }; odd 2 && echo 2; odd 3 && echo 3":                 "3\n",
		"ok() { CRASH >/dev/null; }; if ok; then echo yes; else echo no; fi":                                      "no\n",
		"CRASH || echo handled":                                                                                   "half\nhandled\n",
		"CRASH && echo yes || echo no":                                                                            "half\nno\n",
		"{ CRASH; echo $(CRASH); } || true":                                                                       "half\nhalf\n",
		"f() { CRASH; echo b; }; f || :":                                                                          "half\nb\n",
		"if ! CRASH; then echo handled; fi":                                                                       "half\nhandled\n",
		"CRASH; rc=$?; echo $rc":                                                                                  "half\n1\n",
		"CRASH; if [ $? = 1 ]; then echo handled; fi":                                                             "half\nhandled\n",
		"CRASH | cat; echo ${PIPESTATUS[@]}":                                                                      "half\n1 0\n",
		"CRASH & wait $! || echo handled":                                                                         "half\nhandled\n",
		"v=false; $v && echo loud; CRASH &>/dev/null && echo ok; cat":                                             "a\n",
		"command -v no-such-program >/dev/null && echo has; cat":                                                  "a\n",
		"sleep 600 & cat; kill $!; wait $!":                                                                       "a\n",
		"sleep 600 & cat; kill $(jobs -p)":                                                                        "a\n",
		"for i in {1..200}; do sleep 600 & for ((j = 0; j < i; j++)); do :; done; kill $!; done; cat":             "a\n",
		"sleep 600 >/dev/null & cat":                                                                              "a\n",
		"while sleep 0.05; do :; done & cat; kill %1":                                                             "a\n",
		"seq 200000 | sed 2q":                                                                                     "1\n2\n",
		"yes | true":                                                                                              "",
		pythonYes + " | awk '{ print; exit }'":                                                                    "y\n",
		pythonYes + " 2>/dev/null | grep -m 1 y":                                                                  "y\n",
		"head -n 1 <(" + pythonYes + ")":                                                                          "y\n",
		"x=$(yes | head -n 1); echo $x":                                                                           "y\n",
		"yes |& head -n 1":                                                                                        "y\n",
		"f() { echo $1 | cat; }; export -f f; xargs bash -c 'f $0'":                                               "a\n",
		"shopt -s lastpipe; cat | read -r x; echo $x":                                                             "a\n",
		"shopt -s extglob\ncase a in @(a|b)) echo yes ;; esac":                                                    "yes\n",
		"x=$(cat <<EOF\nb\nEOF\n); cat <<EOF | cat; echo $x\nc\nEOF\n":                                            "c\nb\n",
		"x=$(cat <<EOF | cat\nb\nEOF\n); echo $x $(</dev/stdin)":                                                  "b a\n",
		"echo $# $0 ${1-none} $LINENO\necho $LINENO":                                                              "0 bash none 1\n2\n",
		"echo \"`echo \\\"a  b\\\" | sed 's/\\\\(b\\)/\\1\\1/'`\" `echo \\$#`":                                    "a  bb 0\n",
		"echo a \\": "a \\\n",
		"# nothing": "",
	} {
		if got, _, err := filter(t, pool, withCrash(t, script), "a\n"); err != nil || got != want {
			t.Errorf("%s\nprinted %q, want %q; error %#v", script, got, want, err)
		}
	}
}

func TestAnUnsetVariableIsNamed(t *testing.T) {
	t.Parallel()
	pool := testPool(t)
	for _, script := range []string{
		`grep -F "$DAY"`, `cat | grep "${DAY}x"`, `echo ${DAY:0:4}`, `echo "${DAY//-/}"`, `echo ${#DAY}`, `echo $(echo $DAY)`,
		`DAY=$DAY printenv DAY`, `export DAY=$DAY; cat`, `env DAY="$DAY" cat`, `DAY=$(echo "$DAY"); cat`, `DAY=1 true; echo $DAY`,
		"cat <<EOF\n$DAY\nEOF", `echo $((DAY + 1))`, `if ((2 > DAY)); then cat; fi`, `[ "$DAY" = a ] || true`, `f() { echo $DAY; }; f`,
		`cat >"t$DAY" & wait`, `$DAY cat`,
	} {
		_, _, err := filter(t, pool, Command{Script: script}, "a\n")
		if got := reasonOf(t, err); got != "$DAY is not set" {
			t.Errorf("%s\nfailed with %q", script, got)
		}
	}
	if _, _, err := filter(t, pool, Command{Script: `awk "{ print $2 }"`}, "a b\n"); reasonOf(t, err) != "$2 is not set" {
		t.Errorf("awk within double quotes: %v", err)
	}
}

func TestVariablesThatMayBeUnset(t *testing.T) {
	t.Parallel()
	pool := testPool(t)
	for script, want := range map[string]string{
		`PYTHONPATH=lib:$PYTHONPATH printenv PYTHONPATH`:                              "lib:\n",
		`export CLASSPATH="$CLASSPATH:x"; env OPTS="-a $OPTS" printenv CLASSPATH`:     ":x\n",
		`echo ${A:-1} ${B-2} ${C:+3} ${D:=4} $D "$EMPTY"`:                             "1 2 4 4 \n",
		`[ -z "$A" ] && [[ -z $B ]] && test -z "$C" && ! [ "$D" ] && echo none`:       "none\n",
		`[ -n "$A" ] && echo $A; cat`:                                                 "a\n",
		`while read -r k; do [ "$k" != "$previous" ] && echo new; previous=$k; done`:  "new\n",
		`n=$((n + 1)); m=$(($m + 2)); all="$all x"; ((k++)); echo $n $m $all $k`:      "1 2 x 1\n",
		`declare -A seen; seen[key]=1; echo ${seen[key]} ${seen[other]} ${none[@]}`:   "1\n",
		`echo X=abc >settings; . ./settings; echo $X ${X:1} $((SECONDS * 0)) $# "$@"`: "abc bc 0 0\n",
		`f() { echo $1$2; }; f a; set -- b; echo $1`:                                  "a\nb\n",
		`printf -v x %s a; mapfile -t y; for z in b; do echo $x $y $z; done`:          "a a b\n",
		`awk '{ print $1 $NF }' | cat; echo \$A '$B'`:                                 "aa\n$A $B\n",
	} {
		command := Command{Script: script, Env: []string{"PATH=" + os.Getenv("PATH"), "EMPTY="}}
		if got, _, err := filter(t, pool, command, "a\n"); err != nil || got != want {
			t.Errorf("%s\nprinted %q, want %q; error %#v", script, got, want, err)
		}
	}
	if got := (Command{Script: `x=1; echo $x $A ${B:-} $1 $PWD $A ${C%x}`}).Variables(); !slices.Equal(got, []string{"A", "C"}) {
		t.Errorf("it expects %q", got)
	}
}

// randomScript nests statements that succeed or are predicates. Each HOLE marks a place whose status is not tested.
func randomScript(random *rand.Rand, depth int) string {
	leaves := []string{"HOLE", "HOLE", "echo é", "grep -c z <<<a", "[ a = b ] && echo no", "((0))", "cat <<<'b  c'"}
	forms := []string{
		"%s; %s", "%s\n%s", "{ %s; } | { cat; %s; }", "( %s ); { %s; } 2>&1", "echo \"$( %s )\"; cat <( %s )",
		"if [ a ]; then %s; fi; %s", "for i in 1 2; do %s; done; %s", "f$d() { %s; }; f$d; %s", "{ %s; } & wait; %s",
		"v=$( %s ); echo \"$v\"; %s", "false || { %s; }; true && { %s; }", "case a in a) %s ;; esac # note\n%s",
	}
	if depth == 0 {
		return leaves[random.IntN(len(leaves))]
	}
	form := strings.ReplaceAll(forms[random.IntN(len(forms))], "$d", fmt.Sprint(depth))
	return fmt.Sprintf(form, randomScript(random, depth-1), randomScript(random, random.IntN(depth)))
}

func TestChecksChangeNoOutputAndMissNoCrash(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	pool := testPool(t)
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		script := randomScript(random, 3) + "; :"
		sound := strings.ReplaceAll(script, "HOLE", "echo ok")
		want, _ := exec.Command("bash", "-c", sound).Output() // A failure shows as a difference.
		if got, _, err := filter(t, pool, Command{Script: sound}, ""); err != nil || got != string(want) {
			t.Errorf("seed %d: %s\nprinted %q, want %q; error %#v", seed, sound, got, want, err)
		}
		if holes := strings.Count(script, "HOLE"); holes > 0 {
			broken := strings.Replace(strings.Replace(script, "HOLE", "echo ok", random.IntN(holes)), "HOLE", "CRASH", 1)
			broken = strings.ReplaceAll(broken, "HOLE", "echo ok")
			if _, _, err := filter(t, pool, withCrash(t, broken), ""); !strings.Contains(reasonOf(t, err), "crash.sh") {
				t.Errorf("seed %d: %s\nended with %#v", seed, broken, err)
			}
		}
	}
}
