// Package api holds the listing of the project's exported Go names, and the test that pins it.
package api
