//! The table of rules. Users match on the names, so a name never changes or takes a new meaning.

use kp_report::Severity;

macro_rules! rules {
    ($($rule:ident $name:literal $severity:ident $demand:literal)*) => {
        /// One thing that a well-formed binary does.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Rule { $(#[doc = $demand] $rule),* }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$rule),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$rule => $name),* }
            }

            pub fn severity(self) -> Severity {
                match self { $(Self::$rule => Severity::$severity),* }
            }

            /// What the rule asks for, in a sentence.
            pub fn demand(self) -> &'static str {
                match self { $(Self::$rule => $demand),* }
            }
        }
    };
}

rules! {
    ElfHeader "elf-header" Error "The ELF header is whole, little-endian, of version 1 and of a known class."
    ElfSectionTable "elf-section-table" Error "The section table lies in the file, starts with a null entry and has a table of names."
    ElfSectionName "elf-section-name" Error "A section's name lies in the table of names."
    ElfSectionBounds "elf-section-bounds" Error "A section's contents lie in the file."
    ElfSectionOverlap "elf-section-overlap" Error "A section shares no byte with another, or with the headers."
    ElfSectionAlignment "elf-section-alignment" Error "A section's alignment is 0 or a power of two."
    ElfSectionLink "elf-section-link" Error "`sh_link` and `sh_info` name what the section's type calls for."
    ElfStringTable "elf-string-table" Error "A string table ends with a NUL."
    ElfEntrySize "elf-entry-size" Error "A table of symbols or relocations holds whole entries of the right size."
    ElfSegment "elf-segment" Error "A segment lies in the file and fits its size in memory."
    ElfNote "elf-note" Error "A note lies in its section."
    ElfSymbolName "elf-symbol-name" Error "A symbol's name lies in its string table."
    ElfSymbolKind "elf-symbol-kind" Error "A symbol's type and binding are defined ones."
    ElfSymbolSection "elf-symbol-section" Error "A symbol's section exists."
    ElfSymbolBounds "elf-symbol-bounds" Error "A symbol lies in its section."
    ElfRelocationType "elf-relocation-type" Error "A relocation's type exists on the machine."
    ElfRelocationSymbol "elf-relocation-symbol" Error "A relocation's symbol exists."
    ElfRelocationBounds "elf-relocation-bounds" Error "The bytes that a relocation patches lie in its target."

    ZebinHeader "zebin-header" Error "The file's type and machine are those of a zebin."
    ZebinSection "zebin-section" Error "The loader knows each section's type, and the name of each that holds code or data."
    ZebinSectionIgnored "zebin-section-ignored" Warning "No section is one that the loader ignores or takes as misspelled."
    ZebinSectionRepeated "zebin-section-repeated" Error "A section that may stand once does."
    ZebinSpecConstants "zebin-spec-constants" Error "Specialisation constants have as many values as ids."
    ZebinNote "zebin-note" Error "The compatibility notes have the right size and version, and name a device."
    ZebinNoteIgnored "zebin-note-ignored" Warning "The loader uses each compatibility note, and their version is that of `.ze_info`."
    ZebinSymbolRepeated "zebin-symbol-repeated" Error "A global symbol is defined once."
    ZebinSymbolMissing "zebin-symbol-missing" Warning "Each kernel, function and host-visible variable has a symbol."
    ZebinKernelCode "zebin-kernel-code" Error "Each kernel has code, and each kernel's code has an entry in `.ze_info`."
    ZebinEmpty "zebin-empty" Warning "There is a `.ze_info` section, which a program with no kernel may lack."
    ZeinfoMissing "zeinfo-missing" Error "Code comes with a `.ze_info` section, and that is not empty."
    ZeinfoSyntax "zeinfo-syntax" Error "`.ze_info` is in the subset of YAML that the loader reads."
    ZeinfoVersion "zeinfo-version" Error "The version is `1.MINOR`."
    ZeinfoNewer "zeinfo-newer" Warning "The minor version, and with it each field and value, is a known one."
    ZeinfoFieldUnknown "zeinfo-field-unknown" Error "In a known version, each field is a known one."
    ZeinfoFieldMissing "zeinfo-field-missing" Error "Each required field is there."
    ZeinfoFieldRepeated "zeinfo-field-repeated" Error "A field stands once."
    ZeinfoValue "zeinfo-value" Error "A value has its field's type and lies in its range."
    ZeinfoKernelName "zeinfo-kernel-name" Error "Kernels have distinct names, and other lists name only these."
    ZeinfoExecutionEnv "zeinfo-execution-env" Error "The execution environment is possible, and agrees with the attributes and the code."
    ZeinfoArgumentType "zeinfo-argument-type" Error "An argument's type suits its list, and its addressing mode its address space."
    ZeinfoArgumentSize "zeinfo-argument-size" Error "An argument's size suits its type."
    ZeinfoArgumentBounds "zeinfo-argument-bounds" Error "An argument lies in the payload."
    ZeinfoArgumentAlignment "zeinfo-argument-alignment" Warning "An address or a size in the payload is aligned to 4 bytes."
    ZeinfoArgumentOverlap "zeinfo-argument-overlap" Error "Arguments share no byte of the payload."
    ZeinfoArgumentIndex "zeinfo-argument-index" Error "The entries for one argument index agree, and none is repeated."
    ZeinfoArgumentRepeated "zeinfo-argument-repeated" Warning "An implicit argument stands once."
    ZeinfoArgumentInfo "zeinfo-argument-info" Error "`args_info` describes each of the kernel's arguments once."
    ZeinfoPerThread "zeinfo-per-thread" Error "Local ids start at offset 0 and fill one, two or three channels."
    ZeinfoPerThreadEmpty "zeinfo-per-thread-empty" Warning "A per-thread argument is not empty."
    ZeinfoBindingTable "zeinfo-binding-table" Error "Each stateful buffer or image, and nothing else, has one slot of the binding table."
    ZeinfoAddressing "zeinfo-addressing" Error "Bindless and bindful addressing are not mixed."
    ZeinfoSampler "zeinfo-sampler" Error "Each sampler has an index of its own."
    ZeinfoBuffer "zeinfo-buffer" Error "Per-thread buffers have a possible size, use and slot."

    ArchiveStructure "archive-structure" Error "An archive has members, with whole headers and contents."
    ArchiveMember "archive-member" Error "A member is a device binary of the kind that its name says."
    ArchiveMemberRepeated "archive-member-repeated" Warning "Members have distinct names."

    AmdHeader "amd-header" Error "The class, type, OS ABI and flags are those of a code object."
    AmdNewer "amd-newer" Warning "The processor, and each field of the metadata, is a known one."
    AmdMetadataMissing "amd-metadata-missing" Error "A code object with kernels has a metadata note."
    AmdMetadataSyntax "amd-metadata-syntax" Error "The metadata note is one MessagePack value."
    AmdFieldMissing "amd-field-missing" Error "Each required field of the metadata is there."
    AmdFieldRepeated "amd-field-repeated" Error "A field of the metadata stands once."
    AmdValue "amd-value" Error "A value in the metadata has its field's type and lies in its range."
    AmdVersion "amd-version" Error "The metadata's version is that of the ELF header."
    AmdTarget "amd-target" Error "The metadata's target is that of the ELF header."
    AmdKernelSymbol "amd-kernel-symbol" Error "Kernels in the metadata and descriptor symbols match one to one."
    AmdDescriptor "amd-descriptor" Error "A kernel descriptor is 64 aligned bytes, with its reserved bits clear and enough user registers."
    AmdDescriptorMismatch "amd-descriptor-mismatch" Error "Segment sizes, wavefront size, stack and registers agree between descriptor and metadata."
    AmdEntry "amd-entry" Error "A descriptor points to its kernel's code, aligned to 256 bytes."
    AmdWorkgroupSize "amd-workgroup-size" Error "The required work-group size is within the kernel's largest."
    AmdArgumentBounds "amd-argument-bounds" Error "An argument lies in the kernarg segment."
    AmdArgumentOverlap "amd-argument-overlap" Error "Arguments share no byte."
    AmdArgumentLayout "amd-argument-layout" Error "An argument has the size and alignment of its kind."

    BundleHeader "bundle-header" Error "An offload bundle's header and list of entries are whole."
    BundleEntryBounds "bundle-entry-bounds" Error "An entry lies in the file, apart from the header and the other entries."
    BundleEntryId "bundle-entry-id" Error "An entry's id is `KIND-TRIPLE[-TARGET]`, and stands once."
    BundleEntryContent "bundle-entry-content" Error "An entry holds code for the target that its id names."
    BundleCompression "bundle-compression" Error "A compressed bundle unpacks to its stated size and hash."

    CubinHeader "cubin-header" Error "The type, OS ABI and architecture are those of a cubin."
    CubinFunction "cubin-function" Error "A function's code, symbol and attribute section refer to each other."
    CubinAttribute "cubin-attribute" Error "An attribute is whole, and has the size and range of its kind."
    CubinAttributeSymbol "cubin-attribute-symbol" Error "An attribute names a symbol of the right kind."
    CubinCodeOffset "cubin-code-offset" Error "An offset in an attribute is that of an instruction of the function."
    CubinParameter "cubin-parameter" Error "Parameters are numbered from 0 and lie apart in the parameter block."
    CubinConstantBank "cubin-constant-bank" Error "A constant bank has at most 64 KiB, and the kernel's own holds its parameter block."

    FatbinHeader "fatbin-header" Error "A fatbin's header has version 1, and its size is that of one or more entries."
    FatbinEntry "fatbin-entry" Error "An entry's header and payload lie in the fatbin."
    FatbinContent "fatbin-content" Error "An entry holds code of its stated kind and architecture."
    FatbinCompression "fatbin-compression" Error "A compressed entry unpacks to its stated size."

    SpirvHeader "spirv-header" Error "A module is whole words, and its header has a known version, a bound and schema 0."
    SpirvInstruction "spirv-instruction" Error "An instruction lies in the module and has a known opcode."
    SpirvOperands "spirv-operands" Error "An instruction has the operands that its opcode calls for."
    SpirvIdBound "spirv-id-bound" Error "An id is above 0 and below the bound."
    SpirvIdRepeated "spirv-id-repeated" Error "An id is defined once."
    SpirvIdUndefined "spirv-id-undefined" Error "An id that is used is defined, and before that unless it may be a forward reference."
    SpirvIdKind "spirv-id-kind" Error "An id used as a type, label, function or instruction set is one."
    SpirvLayout "spirv-layout" Error "Instructions stand in the order of the logical layout, with one memory model."
    SpirvFunction "spirv-function" Error "A function has its parameters, then terminated blocks, then its end."
    SpirvCapability "spirv-capability" Error "The capabilities for the execution, addressing and memory models are declared."
    SpirvEntryPoint "spirv-entry-point" Error "There is an entry point (or `Linkage`); each is a distinct void function with a body, and modes name only these."
}
