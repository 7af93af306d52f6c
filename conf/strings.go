package conf

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// This file reads the string values that have a syntax of their own: commands, delimiters and variables.

func command(value any) (*Command, error) {
	switch value.(type) {
	case string:
		script, err := checked(checkScript)(value)
		return &Command{Script: script}, err
	case []any:
		argv, err := nonEmpty(listOf(argument))(value)
		if err == nil && argv[0] == "" {
			err = errors.New("must start with a program's name")
		}
		return &Command{Argv: argv}, err
	}
	return nil, expected("a command in quotes, or a list of a program and its arguments", value)
}

var literalEscapes = regexp.MustCompile(`^(\\([tnr]|x[[:xdigit:]]{2}|u[[:xdigit:]]{4}))+$`)

var characterNames = map[string]string{
	"tab": "\t", "comma": ",", "semicolon": ";", "space": " ", "pipe": "|", "lf": "\n", "newline": "\n", "cr": "\r", "crlf": "\r\n",
}

func delimiter(value any) (string, error) {
	s, ok := value.(string)
	switch {
	case !ok:
		return "", expected("text in quotes", value)
	case s == "":
		return "", errEmpty
	case characterNames[strings.ToLower(s)] != "":
		return "", fmt.Errorf(`takes the character itself, not its name; write %q`, characterNames[strings.ToLower(s)])
	case utf8.RuneCountInString(s) > 2 && curlyQuotes().FindString(s) == s:
		return "", errors.New("has curly quotes inside its straight ones; remove them")
	case literalEscapes.MatchString(s):
		return "", fmt.Errorf(`holds a real backslash; write "%s", with double quotes and single backslashes`, s)
	}
	return s, nil
}

func separator(value any) (string, error) {
	s, err := delimiter(value)
	if strings.Contains(s, "\n") {
		return "", errors.New("cannot hold a newline, which ends the line")
	}
	return s, err
}

func csvDelimiter(value any) (string, error) {
	s, err := delimiter(value)
	if err == nil && (utf8.RuneCountInString(s) != 1 || strings.ContainsAny(s, "\"\r\n")) {
		return "", expected(`one character other than a quote or a line end, such as ";" or "\t"`, value)
	}
	return s, err
}

func variableName(value any) (string, error) {
	name, err := text(value)
	switch {
	case strings.ContainsAny(name, "=$, \t\n"):
		return "", expected("a variable's name alone", value)
	case name == "SLUICE_TOKEN":
		return "", errors.New("names the cluster's secret, which commands never get")
	}
	return name, err
}

func variables(value any) (map[string]string, error) {
	table, err := tableOf(`a table such as { NAME = "value" }`)(value)
	if err != nil {
		return nil, err
	}
	values := make(map[string]string, len(table))
	for _, name := range slices.Sorted(maps.Keys(table)) {
		_, err := variableName(name)
		if err == nil {
			values[name], err = variableValue(table[name])
		}
		if err != nil {
			return nil, entryError{name, err}
		}
	}
	return values, nil
}

// variableValue also accepts integers and booleans. It rejects floats, whose original spelling is lost in parsing.
func variableValue(value any) (string, error) {
	switch value.(type) {
	case int64, bool:
		return fmt.Sprint(value), nil
	}
	return argument(value)
}
