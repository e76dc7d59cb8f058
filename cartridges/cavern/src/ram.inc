; Every variable's address. Game files and trained agents depend on these, so none may move.
; README.md explains the values. Each name is also a C variable, declared in cavern.h.

.macro fixed name, address
    name = address
    .ifdef EXPORT_TO_C
        .export .ident(.concat("_", .string(name))): absolute = address
    .endif
.endmacro

; Scratch and drawing
fixed pointer,      $00     ; 2 bytes
fixed probe_y,      $02
fixed cell,         $03
fixed slot,         $04
fixed sprite_x,     $05
fixed sprite_y,     $06
fixed sprite_flags, $07
fixed oam_used,     $08
fixed oam_shown,    $09
fixed redraw,       $0A
fixed hud_changed,  $0B
fixed erase_count,  $0C
fixed scenery_frame, $0D
fixed frame_count,  $0F

; The game
fixed mode,         $10
fixed trial,        $11
fixed mode_timer,   $12
fixed buttons,      $13
fixed pressed,      $14
fixed room,         $15
fixed room_x,       $16
fixed room_y,       $17

; The hero
fixed hero_x,       $20
fixed hero_y,       $21
fixed speed_x,      $22
fixed speed_y,      $23
fixed stance,       $24
fixed facing_left,  $25
fixed fraction_x,   $26
fixed fraction_y,   $27
fixed shield_timer, $28
fixed stun_timer,   $29
fixed swing_timer,  $2A
fixed ledge_grace,  $2B
fixed jump_grace,   $2C
fixed safe_x,       $2D
fixed safe_y,       $2E
fixed safe_room_x,  $2F
fixed safe_room_y,  $30

; Enemies: 4 slots each
fixed enemy_kind,   $40
fixed enemy_x,      $44
fixed enemy_y,      $48
fixed enemy_step,   $4C
fixed enemy_timer,  $50
fixed enemy_home_y, $54

fixed oam,          $0200
fixed tiles,        $0300   ; 16 x 15, then the last row again
fixed room_info,    $0400   ; 35 bytes
fixed hud,          $0430   ; 14 bytes
fixed erase_queue,  $0440   ; 8 bytes

; Progress, in cartridge RAM
fixed health,       $6000
fixed gear,         $6001
fixed gems,         $6002
fixed score,        $6003   ; 5 digits
fixed taken,        $6010   ; 16 rooms
fixed beaten,       $6020   ; 16 rooms
fixed visited,      $6030   ; 16 rooms
