# Packages the files that packaging/assemble has staged. The binary is stripped already, and may be a foreign one.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio
%global use_source_date_epoch_as_buildtime 1
%global clamp_mtime_to_source_date_epoch 1

# Under SELinux a container may write only where the label allows it, and no policy knows the directory of the addon
# local-storage. The rule and the directory outlast the package, as the volumes do.
%global volumes /var/lib/local-path-provisioner
%global label_volumes %{expand:
if selinuxenabled 2>/dev/null; then
  [ -e %{volumes} ] || mkdir -m 0700 %{volumes} || :
  if command -v semanage >/dev/null; then
    semanage fcontext -a -t container_file_t '%{volumes}(/.*)?' 2>/dev/null || :
    restorecon %{volumes} || :
  else
    chcon -t container_file_t %{volumes} || :
  fi
fi}

Name:           manifestd
Version:        %{upstream_version}
Release:        %{revision}
Summary:        Applies Kubernetes manifests from a directory
License:        Apache-2.0
Group:          System/Daemons
AutoReqProv:    no
Recommends:     helm

%description
%{about}

%install
cp -a %{staged}/. %{buildroot}

%post
# Manifests can hold Secrets. A directory that is there keeps its owner and mode.
[ -e /var/lib/manifests ] || [ -L /var/lib/manifests ] || mkdir -m 0700 /var/lib/manifests
%{label_volumes}
if [ "$1" -eq 1 ]; then
  systemctl --no-reload enable manifestd.service >/dev/null 2>&1 || :
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
  if [ "$1" -eq 1 ]; then
    systemctl start manifestd.service || :
  else
    systemctl try-restart manifestd.service || :
  fi
fi

%triggerin -- container-selinux
# The label's type comes with this package, which may be installed after manifestd.
%{label_volumes}

%preun
if [ "$1" -eq 0 ]; then
  systemctl --no-reload disable manifestd.service manifestd-ready.service >/dev/null 2>&1 || :
  if [ -d /run/systemd/system ]; then
    systemctl stop manifestd.service || :
  fi
fi

%postun
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
fi

%files
/usr/bin/manifestd
/usr/lib/systemd/system/manifestd.service
/usr/lib/systemd/system/manifestd-ready.service
/usr/share/bash-completion/completions/manifestd
/usr/share/fish/vendor_completions.d/manifestd.fish
/usr/share/zsh/site-functions/_manifestd
%doc /usr/share/doc/manifestd
%doc /usr/share/man/man1/manifestd.1.gz
%license /usr/share/licenses/manifestd
%dir /etc/manifestd
%config(noreplace) /etc/manifestd/config.yaml

%changelog
* %{day} %{packager} - %{upstream_version}-%{revision}
- Release %{upstream_version}.
