// Package sample has one of each kind of name, and some that are not exported.
package sample

import "io"

type Kind int

const (
	First Kind = iota
	Second
	third
)

var ErrGone, errHidden = io.EOF, io.EOF

type Thing struct {
	io.Reader
	A, B, c int
}

func New() *Thing { return nil }

func (t *Thing) Do(a, b int, rest ...string) (n int, err error) { return }

func (t *Thing) undo() {}

type Doer interface{ Do(times int) error }

type hidden struct{ Field int }

func (hidden) Method() {}
