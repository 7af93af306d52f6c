// Package spill sorts more records than fit in memory. It knows keys and values as bytes, and
// nothing of lines, commands or networks.
//
// A map adds its records to a Sorter, whose Finish writes one data file, cut into a Segment for
// each partition, and one index. A reduce collects its segment of every map in an Inbox, whose
// Merge streams the records in order. Both work in a Buffer, which is reused from task to task.
//
// The order is stable: records with equal keys keep the order in which they were added, and
// those of different maps follow their segments' Origin. The files are private to one version of
// this package, and last no longer than a job.
package spill
