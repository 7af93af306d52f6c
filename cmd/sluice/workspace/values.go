package workspace

import (
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"sluice/conf"
)

// A parameter's value is never put into a command's text. But it may still decide what code runs: as the name of a shipped
// file, in a variable that an interpreter obeys, or in one that a command evaluates. This file finds where each parameter
// lands, and so which values the browser may give it.

const maxValueBytes = 16 << 10

var (
	// codeKeys choose code, secrets or the limits on commands. commandKeys hold commands.
	codeKeys    = []string{"files", "archives", "requirements", "pass_env", "sandbox", "observe", "keep_outputs"}
	commandKeys = []string{"mapper", "combiner", "reducer", "setup"}
	// shippedTable matches an entry of files that ships any file under a fixed name, which marks it as data.
	shippedTable = regexp.MustCompile(`^\{\{[^{}]+\}\}#[\w-]+\.(?:csv|tsv|jsonl?|parquet)$`)
	// codeVariable matches the variables from which a shell, an interpreter or the loader takes code, options or folders.
	codeVariable = regexp.MustCompile(`^(?:ENV|HOME|IFS|PS4|SHELL|TMPDIR|(?:BASH|LD_|DYLD_|GCONV|PYTHON|PERL|RUBY|NODE_|LUA_|R_|_?JAVA_|PIP_|UV_|GIT_|SLUICE_).*|.*(?:PATH|OPTS|OPTIONS))$`)

	// An evaluator runs its arguments. A scripter takes a program as an argument, and data as name=value. An interpreter
	// takes a program or its file as its first argument, or after -c or -e.
	evaluator   = regexp.MustCompile(`^(?:eval|exec|source|\.|command|env|xargs|timeout|nice|time|sudo|ssh|trap|find)$`)
	scripter    = regexp.MustCompile(`^(?:[gmn]?awk|sed|sqlite3|duckdb)$`)
	interpreter = regexp.MustCompile(`^(?:(?:ba|da|z)?sh|python[\d.]*|perl|ruby|node|php|Rscript|lua)$`)
	assignment  = regexp.MustCompile(`^(?:-v)?"?\w+=`)

	number    = regexp.MustCompile(`^-?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$`)
	plainName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN _=-]*$`)
	// substitution matches what bash would run if it took the value for arithmetic, even within quotes.
	substitution = regexp.MustCompile("\\$[({]|`")
)

// rules are what a parameter's places demand of its value.
type rules struct {
	// locked, if set, says why no value is safe.
	locked string
	// inVariable is set if commands get the value in their environment.
	inVariable, inOutput bool
	// isShipped is set if the value names a table to ship.
	isShipped        bool
	isNumber, isPath bool
}

func rulesFor(form *conf.Form, param conf.Param) rules {
	r := rules{isNumber: param.IsNumber(), isPath: param.Path}
	for _, use := range form.Uses(param) {
		key := use.Keys[len(use.Keys)-1]
		switch {
		case len(use.Keys) > 1 && use.Keys[len(use.Keys)-2] == "env":
			r.inVariable = true
			if codeVariable.MatchString(key) || !r.isNumber && isEvaluated(form, key) {
				r.locked = fmt.Sprintf("commands may take the variable %s for code", key)
			}
		case use.Keys[0] == "files" && param.Path && shippedTable.MatchString(use.Text):
			r.isShipped = true
		case slices.Contains(codeKeys, use.Keys[0]):
			r.locked = fmt.Sprintf("it is used in %s, which decides what commands can do", use.Keys[0])
		case use.Keys[0] == "output":
			r.inOutput = true
		}
	}
	return r
}

// check returns an error that is phrased to follow the parameter's name.
func (r rules) check(value string) error {
	switch {
	case r.locked != "":
		return errors.New("can be changed only in the job file: " + r.locked)
	case len(value) > maxValueBytes:
		return fmt.Errorf("is longer than %d bytes", maxValueBytes)
	case !utf8.ValidString(value), strings.ContainsFunc(value, func(c rune) bool { return unicode.IsControl(c) && c != '\t' }):
		return errors.New("must be one line of text")
	case strings.Contains(value, "{{"):
		return errors.New("must not hold {{, which would start a template")
	case r.inOutput && !plainName.MatchString(value): // With a suffix or a folder of its choice, an output could become a script.
		return errors.New("is a part of the output's name, so it may have only letters, digits, spaces, -, _ and =")
	case r.isShipped && strings.Contains(value, "#"):
		return errors.New("must not hold #, which would rename the file")
	case !r.inVariable, number.MatchString(value):
		return nil
	case r.isNumber:
		return errors.New("must be a number")
	case substitution.MatchString(value):
		return errors.New("must not hold $(, ${ or `, which a shell could run")
	case r.isPath: // It has been chosen from the workspace.
		return nil
	}
	return checkWords(value)
}

// checkWords refuses the words that a command would take for an option, or for a file outside the workspace.
func checkWords(value string) error {
	for i, word := range strings.Fields(value) {
		top, _, _ := strings.Cut(strings.TrimLeft(word, "/"), "/")
		_, missing := os.Lstat("/" + top)
		switch {
		case word[0] == '-' && len(word) > 1 && (i == 0 || strings.Contains(word, "/")):
			return fmt.Errorf("has %q, which a command could take for an option", word)
		case strings.Contains(word, "../"), word[0] == '/' && top != "" && (missing == nil || globMarks.MatchString(top)):
			return fmt.Errorf("has %q, which a command could take for a file outside the workspace", word)
		}
	}
	return nil
}

// isEvaluated reports whether one of a job file's commands uses a variable as a command, or as a part of a program.
func isEvaluated(form *conf.Form, variable string) (found bool) {
	for _, s := range form.Strings {
		if !slices.Contains(commandKeys, s.Keys[len(s.Keys)-1]) {
			continue
		}
		script, err := syntax.NewParser().Parse(strings.NewReader(s.Text), "")
		if err != nil {
			found = found || strings.Contains(s.Text, variable)
			continue
		}
		syntax.Walk(script, func(node syntax.Node) bool {
			if statement, ok := node.(*syntax.Stmt); ok {
				found = found || slices.ContainsFunc(codeWords(statement, s.Text), func(word *syntax.Word) bool { return expands(word, variable) })
			}
			return true
		})
	}
	return found
}

// codeWords returns the words of a simple command that it runs.
func codeWords(statement *syntax.Stmt, script string) []*syntax.Word {
	call, ok := statement.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return nil
	}
	text := func(word *syntax.Word) string { return script[word.Pos().Offset():word.End().Offset()] }
	program, words := path.Base(text(call.Args[0])), []*syntax.Word{call.Args[0]}
	for i, word := range call.Args[1:] {
		before := text(call.Args[i])
		if evaluator.MatchString(program) || scripter.MatchString(program) && !assignment.MatchString(text(word)) && before != "-F" ||
			interpreter.MatchString(program) && (i == 0 || strings.HasPrefix(before, "-") && !strings.HasPrefix(before, "--")) {
			words = append(words, word)
		}
	}
	for _, redirect := range statement.Redirs {
		if redirect.Hdoc != nil && (interpreter.MatchString(program) || scripter.MatchString(program)) {
			words = append(words, redirect.Hdoc)
		}
	}
	return words
}

func expands(word *syntax.Word, variable string) (found bool) {
	syntax.Walk(word, func(node syntax.Node) bool {
		expansion, ok := node.(*syntax.ParamExp)
		found = found || ok && expansion.Param != nil && expansion.Param.Value == variable
		return true
	})
	return found
}
