// Package parquet turns the rows of Parquet files into lines of text. It leaves opening files to package input, and
// writing them to package table/parquetwriter. Split planning calls [RowGroupOffsets], and a map calls [Read]
// for the row groups of its split.
//
// A file is a series of row groups and then a footer, which holds the schema and locates each row group's column
// chunks. A chunk is a series of compressed pages, each with the levels and values of some rows of one leaf column.
// Reading goes through these files:
//
//	footer.go, schema.go     the metadata, and the tree of structs, lists and maps
//	read.go, select.go       which row groups and columns to read
//	source.go, memory.go     where the bytes come from, and the buffers that hold them
//	page.go, decompress.go   a column chunk as a stream of pages
//	column.go, values.go     a page as a stream of levels and values
//	assemble.go, text.go     values as JSON or tab-separated text
//	batch.go                 the same text, faster, for columns without nesting
//
// The Thrift protocol, the format's constants and several encodings come from parquet-go. Its own reader is not used,
// because it holds whole pages of any size, and its main package would add megabytes to the binary.
package parquet
