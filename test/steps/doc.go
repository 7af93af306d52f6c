// Package steps holds the tests that run pipelines and loops on real daemons.
package steps
