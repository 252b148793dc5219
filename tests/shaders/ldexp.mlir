spirv.module Physical64 OpenCL requires #spirv.vce<v1.0, [Kernel, Addresses], []> {
  spirv.func @scale(%p: !spirv.ptr<f32, CrossWorkgroup>, %n: i32) "None" {
    %x = spirv.Load "CrossWorkgroup" %p : f32
    %y = spirv.GL.Ldexp %x : f32, %n : i32 -> f32
    spirv.Store "CrossWorkgroup" %p, %y : f32
    spirv.Return
  }
  spirv.EntryPoint "Kernel" @scale
}
