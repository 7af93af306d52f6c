package pipes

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

// A script is a Command as it is run, and what is needed to judge how it ends.
type script struct {
	// arguments are bash's. There are none for a Command with an Argv.
	arguments []string
	// checks are the statements that report on themselves, by the ID under which they do.
	// If it is nil, the exit status is all that there is to judge.
	checks []check
	// isQuestion is set for a lone program, such as grep, whose status 1 is an answer.
	isQuestion bool
	// hasHead is set if a head may leave some of the input unread.
	hasHead bool
}

// prepare instruments the command's Script, if it is more than a lone program.
func (c Command) prepare() script {
	if len(c.Argv) > 0 {
		return script{isQuestion: !c.Strict && isQuestion(c.Argv), hasHead: isHeadOfStdin(c.Argv)}
	}
	plain := script{arguments: []string{"-o", "pipefail", "-c", "--", c.Script}}
	if c.Strict || c.AnyExitOK {
		return plain
	}
	file, err := parseScript(c.Script)
	if err == nil {
		if words := loneProgram(file); words != nil {
			plain.isQuestion, plain.hasHead = isQuestion(words), isHeadOfStdin(words)
			return plain
		}
		if instrumented, ok := c.instrument(file); ok {
			return instrumented
		}
	}
	// Bash explains a mistake. If only our parser was at a loss, bash's own, stricter checks stand in.
	plain.arguments = slices.Concat([]string{"-e", "-u", "-O", "inherit_errexit"}, plain.arguments)
	return plain
}

func (c Command) instrument(file *syntax.File) (script, bool) {
	source := &editor{text: c.Script}
	if replaceEscapedBackquotes(source, file) {
		c.Script = source.String()
		file, err := parseScript(c.Script)
		if err != nil {
			return script{}, false
		}
		return c.instrument(file)
	}
	checker := addChecks(source, file)
	guardVariables(source, file, c.Env, checker.opaqueFunctions)

	// After a failed expansion, such as $((1.5 + 1)), bash gives up the statement and goes on with the
	// next line. The braces make it all one statement. They add no line before the script, so bash's
	// messages keep their line numbers.
	text := `builtin eval "$1"; shift 2; { :; ` + source.String() + "\n}"
	if _, err := parseScript(text); err != nil {
		return script{}, false // It ends in a backslash, say.
	}
	arguments := []string{"-o", "pipefail"}
	if strings.Contains(c.Script, "extglob") { // A shopt within the braces comes too late for bash's parser.
		arguments = append(arguments, "-O", "extglob")
	}
	var accepted []string
	for _, status := range c.OKExitCodes {
		accepted = append(accepted, strconv.Itoa(status))
	}
	functions := prelude
	if traces.MatchString(c.Script) { // Their lines would push the script's own out of a failure's report.
		functions = strings.ReplaceAll(prelude, "\n}\n", "\n} 2>/dev/null\n")
	}
	arguments = append(arguments, "-c", "--", text, "bash", functions, strings.Join(accepted, " "))
	return script{arguments: arguments, checks: checker.checks, hasHead: checker.hasHead}, true
}

// replaceEscapedBackquotes writes $(…) for each `…` that holds a backslash, since the parser's
// offsets within those are inexact. It reports whether there was one.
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

// loneProgram returns the words of a script that only runs one program, with nothing to expand or
// redirect. Bash replaces itself with such a program, which saves a process.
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

// An editor gathers changes to a script by their offsets in its original text.
type editor struct {
	text  string
	edits []edit
}

type edit struct {
	start, end uint
	text       string
}

// insert puts text after whatever was inserted at the same offset before.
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
