# Print the names in a page's NAME section, with blanks between them. Use with sed -n.
/^\.SH NAME$/,/\\-/ {
	/^\./d
	s/\\-.*//
	s/,//g
	p
}
