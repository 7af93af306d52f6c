// Package shell analyses a user's bash script, and instruments it so that no failure in it goes unnoticed. [Prepare]
// returns the arguments for bash, and [Script.ReadReport] reads what the running script reports. Package pipes runs it.
//
// Bash gives a script the status of its last command. set -e and ERR traps miss failures in background jobs and before
// &&, and cannot tell grep's "no match" from a crash. So each statement whose status the script does not test itself is
// followed by a call to a function in prelude.bash:
//
//	zcat a.gz >t     becomes   { zcat a.gz >t || __sluice_check 0 unused command; }
//	grep -c x t                { grep -c x t || __sluice_check 1 final predicate; }
//
// The call reports a failure on a separate descriptor, which works from any subshell. For a predicate (a command such
// as grep or test, whose status 1 means false) it lets status 1 pass. Invariant: if nothing fails, the instrumented
// script prints what the original would. Text is only edited within lines, so bash's messages keep their line numbers.
package shell

import (
	"cmp"
	_ "embed"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

//go:embed prelude.bash
var prelude string

var traces = regexp.MustCompile(`set\s+-\w*x|xtrace`)

// A Script is a command as it will be run, with what is needed to interpret how it ends.
type Script struct {
	// Arguments are the arguments for bash.
	Arguments []string
	// checks lists the instrumented statements by ID. It is nil if the script is not instrumented.
	checks []check
	// IsPredicate is set if the script is a single program, such as grep, whose status 1 is not a failure.
	IsPredicate bool
	// HasHead is set if the script runs head on its stdin, and so may leave input unread.
	HasHead bool
}

// Program describes a program that runs without a shell.
func Program(argv []string) Script {
	return Script{IsPredicate: isPredicate(argv), HasHead: isHeadOfStdin(argv)}
}

// Plain returns a script that runs as it was written, with only pipefail set.
func Plain(text string) Script {
	return Script{Arguments: []string{"-o", "pipefail", "-c", "--", text}}
}

// Prepare instruments a script that will run with env, and for which okStatuses also count as success.
func Prepare(text string, env []string, okStatuses []int) Script {
	plain := Plain(text)
	if file, err := parseScript(text); err == nil {
		if words := loneProgram(file); words != nil {
			plain.IsPredicate, plain.HasHead = isPredicate(words), isHeadOfStdin(words)
			return plain
		}
		if instrumented, ok := instrument(file, text, env, okStatuses); ok {
			return instrumented
		}
	}
	// Run it uninstrumented, and bash will report the syntax error. If bash accepts what this parser did not, these
	// options still catch most failures.
	plain.Arguments = slices.Concat([]string{"-e", "-u", "-O", "inherit_errexit"}, plain.Arguments)
	return plain
}

// IsInstrumented reports whether the script needs a descriptor for its Report.
func (s Script) IsInstrumented() bool { return s.checks != nil }

func instrument(file *syntax.File, original string, env []string, okStatuses []int) (Script, bool) {
	source := &editor{text: original}
	if replaceEscapedBackquotes(source, file) {
		file, err := parseScript(source.String())
		if err != nil {
			return Script{}, false
		}
		return instrument(file, source.String(), env, okStatuses)
	}
	checker := addChecks(source, file)
	guardVariables(source, file, env, checker.exportsFunctions)

	// After a failed expansion, such as $((1.5 + 1)), bash abandons the statement and continues on the next line. The
	// braces make the whole script one statement.
	text := `builtin eval "$1"; shift 2; { :; ` + source.String() + "\n}"
	if _, err := parseScript(text); err != nil {
		return Script{}, false // For example, the script ends in a backslash.
	}
	arguments := []string{"-o", "pipefail"}
	if strings.Contains(original, "extglob") { // A shopt inside the braces would run after bash had parsed them.
		arguments = append(arguments, "-O", "extglob")
	}
	var accepted []string
	for _, status := range okStatuses {
		accepted = append(accepted, strconv.Itoa(status))
	}
	functions := prelude
	if traces.MatchString(original) { // Silence the prelude's set -x trace, or it would crowd the script's own out of the stderr tail.
		functions = strings.ReplaceAll(prelude, "\n}\n", "\n} 2>/dev/null\n")
	}
	arguments = append(arguments, "-c", "--", text, "bash", functions, strings.Join(accepted, " "))
	return Script{Arguments: arguments, checks: checker.checks, HasHead: checker.hasHead}, true
}

// replaceEscapedBackquotes rewrites each `…` that holds a backslash as $(…), because the parser's offsets inside those
// are inexact. It reports whether it changed anything.
func replaceEscapedBackquotes(source *editor, file *syntax.File) bool {
	quoted := map[syntax.Node]bool{}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.DblQuoted:
			for _, part := range node.Parts {
				quoted[part] = true
			}
		case *syntax.CmdSubst:
			start, end := node.Pos().Offset(), node.End().Offset()
			if !node.Backquotes || !strings.Contains(source.text[start:end], `\`) {
				break
			}
			escapes := []string{`\\`, `\`, `\$`, `$`, "\\`", "`"}
			if quoted[node] {
				escapes = append(escapes, `\"`, `"`)
			}
			source.replace(start, end, "$( "+strings.NewReplacer(escapes...).Replace(source.text[start+1:end-1])+" )")
			return false
		}
		return true
	})
	return len(source.edits) > 0
}

func parseScript(text string) (*syntax.File, error) {
	return syntax.NewParser().Parse(strings.NewReader(text), "")
}

// loneProgram returns the words of a script that runs one program, with no expansion or redirection. Such a script is
// not instrumented, so that bash can exec the program and save a process.
func loneProgram(file *syntax.File) []string {
	if len(file.Stmts) != 1 {
		return nil
	}
	statement := file.Stmts[0]
	call, ok := statement.Cmd.(*syntax.CallExpr)
	if !ok || statement.Negated || statement.Background || len(statement.Redirs) > 0 || len(call.Args) == 0 || launchedGrep(call) != nil {
		return nil
	}
	for node := range syntax.Preorder(call) {
		switch node.(type) {
		case *syntax.ParamExp, *syntax.CmdSubst, *syntax.ProcSubst, *syntax.ArithmExp:
			return nil
		}
	}
	return callWords(call)
}

// An editor collects changes to a script, addressed by offsets in the original text.
type editor struct {
	text  string
	edits []edit
}

type edit struct {
	start, end uint
	text       string
}

// insert adds text after any earlier insertions at the same offset.
func (e *editor) insert(offset uint, text string) { e.replace(offset, offset, text) }

func (e *editor) replace(start, end uint, text string) {
	e.edits = append(e.edits, edit{start, end, text})
}

func (e *editor) String() string {
	slices.SortStableFunc(e.edits, func(a, b edit) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end)) })
	var edited strings.Builder
	var done uint
	for _, change := range e.edits {
		edited.WriteString(e.text[done:max(change.start, done)])
		edited.WriteString(change.text)
		done = max(change.end, done)
	}
	return edited.String() + e.text[done:]
}
