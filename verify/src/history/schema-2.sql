-- A pass without a footprint is not reused, and a flake without a toolchain excuses nothing.
ALTER TABLE passes ADD COLUMN footprint TEXT;
ALTER TABLE flakes ADD COLUMN toolchain TEXT;
