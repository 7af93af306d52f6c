// Package imports tests the direction of the project's imports, transitive ones included. The rules
// are the table in imports_test.go.
package imports
