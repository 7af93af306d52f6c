// Package stored tests that every field which a release stored is still read under the same name and
// type. A fixture shows that only for the fields that it happens to set.
//
// Each .txt file in testdata lists one release's fields, and never changes. To add a release's:
//
//	go test ./test/stored -args -release COMMIT
package stored
