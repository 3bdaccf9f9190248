//! Exports the entry points that are written in C. A Rust library exports only Rust functions, so each is one jump,
//! which leaves no frame behind and suits any signature.

#[cfg(target_arch = "x86_64")]
macro_rules! jump {
    () => {
        "jmp {}"
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! jump {
    () => {
        "b {}"
    };
}

/// Exports the shim's `shim_NAME` as `rb_gc_impl_NAME`.
macro_rules! forward {
    ($($name:ident)*) => {$(
        const _: () = {
            unsafe extern "C" {
                #[link_name = concat!("shim_", stringify!($name))]
                fn target();
            }

            #[unsafe(naked)]
            #[unsafe(export_name = concat!("rb_gc_impl_", stringify!($name)))]
            extern "C" fn $name() {
                std::arch::naked_asm!($crate::ruby::forward::jump!(), sym target)
            }
        };
    )*};
}

pub(crate) use {forward, jump};

forward! {
    objspace_alloc objspace_init init set_params shutdown_call_finalizer
    new_obj size_allocatable_p
    start prepare_heap each_objects each_object
    define_finalizer undefine_finalizer copy_finalizer copy_attributes
    stat stat_heap latest_gc_info config_get config_set gc_count get_total_time
}
