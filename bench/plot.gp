# Draws latency.svg and bandwidth.svg from the file "series", which series.awk prints.
set terminal svg size 720,440 font "sans,13" background "white"
set logscale x 2
set logscale y
set xrange [6:1400000]
set xtics ("8" 8, "64" 64, "512" 512, "4 Ki" 4096, "32 Ki" 32768, "256 Ki" 262144, "1 Mi" 1048576)
set xlabel "Bytes in a message"
set grid
set key top left Left reverse

series(name, unit) = sprintf("< grep '^%s %s ' series | sort -k3,3n", name, unit)
style = "using 3:4:5:6 with yerrorlines linewidth 1.5 pointsize 0.6"

set output "latency.svg"
set title "Same-host latency: median, least and most of the rounds"
set ylabel "Half a round trip, microseconds"
plot series("send", "us") @style linecolor "#0072b2" pointtype 7 title "dapl-ng send", \
	series("write", "us") @style linecolor "#009e73" pointtype 5 title "RDMA write, target dequeues", \
	series("direct", "us") @style linecolor "#56b4e9" pointtype 4 title "RDMA write, target does not", \
	series("ucx", "us") @style linecolor "#d55e00" pointtype 9 title "UCX, tag or active message", \
	series("fabric", "us") @style linecolor "#cc79a7" pointtype 13 title "libfabric shm"

set output "bandwidth.svg"
set title "Same-host bandwidth: median, least and most of the rounds"
set ylabel "MB/s"
plot series("send", "mb") @style linecolor "#0072b2" pointtype 7 title "dapl-ng send", \
	series("write", "mb") @style linecolor "#009e73" pointtype 5 title "RDMA write, target dequeues", \
	series("direct", "mb") @style linecolor "#56b4e9" pointtype 4 title "RDMA write, target does not", \
	series("ucx", "mb") @style linecolor "#d55e00" pointtype 9 title "UCX, tag or active message"
