# A stand-in for Fedora's dapl 2.1: its packages' names, paths and requirements. It is made of the
# host's copy of dapl 2.1, so that rpm finds the real programs' requirements.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none

Name:           dapl
Version:        2.1.9
Release:        24.fc42
Summary:        Stand-in
License:        BSD-2-Clause
%description

%package devel
Summary:        Stand-in
Requires:       dapl%{?_isa} = %{version}-%{release}
%description devel

%package static
Summary:        Stand-in
Requires:       dapl-devel%{?_isa} = %{version}-%{release}
%description static

%package utils
Summary:        Stand-in
Requires:       dapl%{?_isa} = %{version}-%{release}
%description utils

# RHEL 7's DAT 1.2.
%package -n compat-dapl
Summary:        Stand-in
Epoch:          1
Version:        1.2.19
%description -n compat-dapl

%package -n compat-dapl-devel
Summary:        Stand-in
Epoch:          1
Version:        1.2.19
Requires:       compat-dapl = 1:1.2.19-%{release}
%description -n compat-dapl-devel

%install
cd %{buildroot}
mkdir -p etc/rdma .%{_bindir} .%{_libdir} .%{_includedir}/dat2 .%{_mandir}/man1 .%{_mandir}/man5
cp -P %{old_libdir}/libdat2.so.2* %{old_libdir}/libdaplo*.so.2* .%{_libdir}
for library in libdat2 libdaplofa libdaploscm libdaploucm; do
    ln -s $library.so.2.0.0 .%{_libdir}/$library.so
done
for program in dapltest dtest dtestcm dtestsrq dtestx; do
    cp %{_bindir}/$program .%{_bindir}
    echo old >.%{_mandir}/man1/$program.1.gz
done
echo '# old' | tee etc/rdma/dat.conf .%{_mandir}/man5/dat.conf.5.gz .%{_libdir}/libdat2.a \
    >.%{_includedir}/dat2/udat.h
mkdir etc/rdma/compat-dapl .%{_includedir}/dat
echo '# old' | tee etc/rdma/compat-dapl/dat.conf .%{_libdir}/libdat.so.1 >.%{_includedir}/dat/udat.h

%files
%config(noreplace) /etc/rdma/dat.conf
%{_libdir}/*.so.2*
%{_mandir}/man5/*

%files devel
%{_includedir}/dat2/
%{_libdir}/*.so

%files static
%{_libdir}/*.a

%files utils
%{_bindir}/*
%{_mandir}/man1/*

%files -n compat-dapl
%config(noreplace) /etc/rdma/compat-dapl/dat.conf
%{_libdir}/libdat.so.1

%files -n compat-dapl-devel
%{_includedir}/dat/
